//! Triplets as operands.

use crate::harness::{gives, refuses};

#[test]
fn triplets_multiply_and_solve() {
    // The Jacobian at `[1, 2]` is `[[2, 1], [0, 4]]`.
    let j = "j = sparse_jacobian(|x| [x[0] * x[1], x[1]^2])([1, 2])\n";
    gives(&format!("{j}sparse_matmul(j, [1, 10])\nsparse_solve(j, [12, 40])"), "[12, 40], [1, 10]");
    gives(&format!("{j}sparse_matmul(j, eye(2), height=3)"), "[[2, 1], [0, 4], [0, 0]]");
    gives("sparse_solve(sparse_jacobian(|x| x^2)([1, 2]), f64([2, 2]))", "[1, 0.5]");
    gives("grad(|v| sum(sparse_solve(([0, 1], [1, 0], v), [1, 1])))([2, 4])", "[-0.25, -0.0625]");
}

#[test]
fn bad_triplets_are_refused() {
    refuses("sparse_solve(eye(2), [1, 1])", &["`a`", "(rows, columns, values)"]);
    refuses("sparse_solve(([0, 2], [0, 1], [1, 1]), [1, 1])", &["triplet 1", "out of range", "2 by 2"]);
    refuses("sparse_solve(([0, -1], [0, 1], [1, 1]), [1, 1])", &["negative"]);
    refuses("sparse_matmul(([0, 1], [0], [1, 1]), [1, 1])", &["one length"]);
    refuses("sparse_matmul(([0], [0], [1]), 2)", &["`b`", "a vector or a matrix"]);
    refuses("sparse_matmul(([1e15], [0], [1]), [2])", &["limit"]);
}

#[cfg(unix)]
#[test]
fn a_solve_runs_from_the_disk_cache() {
    use std::process::Command;

    use crate::harness::BINARY;

    let folder = tempfile::tempdir().unwrap();
    let cache = folder.path().join("cache");
    let files = || {
        use std::os::unix::fs::MetadataExt;
        let paths = std::fs::read_dir(&cache).unwrap().map(|entry| entry.unwrap().path());
        let kernels = paths.filter(|path| path.extension().is_some_and(|extension| extension == "kernel"));
        std::collections::BTreeSet::from_iter(kernels.map(|path| path.metadata().unwrap().ino()))
    };
    let solve = || {
        let code = "sparse_solve(([0, 1, 1], [1, 0, 1], [2, 4, 1]), [2, 9])";
        let arguments = ["eval", code, "--json", "--backend", "jit"];
        let output = Command::new(BINARY).args(arguments).env("GRADLIFT_CACHE_DIR", &cache).output().unwrap();
        assert_eq!(serde_json::from_slice::<Vec<f64>>(&output.stdout).unwrap(), [2.0, 1.0]);
        files()
    };
    let stored = solve();
    assert!(!stored.is_empty());
    // A kernel that was compiled again would be a new file.
    assert_eq!(solve(), stored);
}
