//! `export`, through C programs that are linked with what it writes.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Answer, BINARY, agrees, run, spawn};

/// What every test program starts with. A buffer ends at a page that cannot be touched.
const PRELUDE: &str = include_str!("export.c");
const STRICT: [&str; 4] = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"];

/// A folder in which a script has run.
struct Project {
    folder: TempDir,
    compiler: String,
    /// What the program is run by, with its arguments.
    emulator: Vec<&'static str>,
    libraries: Vec<String>,
}

impl Project {
    fn new() -> Project {
        let compiler = std::env::var("TEST_CC").unwrap_or("cc".into());
        Project {
            folder: tempfile::tempdir().unwrap(),
            compiler,
            emulator: Vec::new(),
            libraries: Vec::new(),
        }
    }

    fn attempt(&self, script: &str) -> Answer {
        fs::write(self.folder.path().join("model.gl"), script).unwrap();
        spawn(self.folder.path(), &["run", "model.gl", "--json"], "")
    }

    /// What the script prints.
    #[track_caller]
    fn run(&self, script: &str) -> Value {
        self.attempt(script).json()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    #[track_caller]
    fn output(&self, command: &[&str]) -> String {
        let output = Command::new(command[0]).args(&command[1..]).current_dir(&self.folder).output().unwrap();
        assert!(
            output.status.success(),
            "{command:?}: {}\n{}",
            output.status,
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    /// What a C program with these statements prints, a JSON value to a line.
    #[track_caller]
    fn call(&self, name: &str, statements: &str) -> Value {
        let text = format!(
            "{PRELUDE}#include \"{name}.h\"\n#include \"{name}.h\"\nint main(void) {{\n{statements}\nreturn 0;\n}}\n"
        );
        fs::write(self.folder.path().join("main.c"), text).unwrap();
        let object = format!("{name}.o");
        let mut build =
            [&[&self.compiler, "-std=c99"][..], &STRICT, &["-Wl,--fatal-warnings", "main.c", &object]]
                .concat();
        build.extend(self.libraries.iter().map(String::as_str).chain(["-lm", "-o", "main"]));
        self.output(&build);
        let program = self.folder.path().join("main");
        let lines = self.output(&[&self.emulator[..], &[program.to_str().unwrap()]].concat());
        lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
    }

    /// Checks an export of `f`, from one array to two results, against the JIT. The argument is `1 / (k + 2)`.
    #[track_caller]
    fn compare(&self, definitions: &str, shape: &str, target: &str, tolerance: f64) {
        let want = self.run(&format!(
            r#"{definitions}
            start = reshape(1 / (arange(prod({shape})) + 2), {shape})
            export("k", |x| f(x), start, results=("a", "b"), target="{target}")
            reshape(f(start)[0], [-1])
            reshape(f(start)[1], [-1])"#
        ));
        let got = self.call(
            "k",
            "double *x = ramp(K_X_LEN), *a = doubles(K_A_LEN), *b = doubles(K_B_LEN);
            if (!k_supported() || k(x, a, b, guarded(K_SCRATCH_BYTES))) return 1;
            show(a, K_A_LEN), show(b, K_B_LEN);",
        );
        assert!(agrees(&got, &want, [tolerance, 0.0]), "{definitions}: {got} is not {want}");
    }
}

const PENDULUM: &str = "pushes = cos(arange(50))
energy(p) = {
    (q, v) = scan(|(q, v), u| ((q + 0.05 * v, v - 0.05 * (p[0] * sin(q) + p[1] * v - u)), 0), (p[2], 0), pushes)[0]
    v^2 + log1p(exp(q)) + lgamma(p[0])
}
f = value_and_grad(energy)";

#[test]
fn a_gradient_with_a_loop_needs_only_the_c_library() {
    let project = Project::new();
    project.compare(PENDULUM, "[3]", "host", 0.0);
    assert!(project.read("k.h").contains("#define K_NEEDS_ROUTINES 0"));
}

#[test]
fn so_do_small_matrices() {
    let definitions = "m = cos(reshape(arange(144), [12, 12]))
        loss(a) = { b = a @ m @ a; sum(solve(b[:8, :8] + 9 * eye(8), a[0, :8])) + sum(cholesky(b[:7, :7] + 9 * eye(7))) }
        f = value_and_grad(loss)";
    Project::new().compare(definitions, "[12, 12]", "host", 1e-9);
}

#[test]
fn a_sparse_hessian_has_its_pattern_in_the_header() {
    let project = Project::new();
    let want = project.run(
        r#"bend(x) = sum((x[1:] - x[:-1]^2)^2 * exp(x[1:]))
        export("k", |x| (bend(x), sparse_hessian(bend)(x)), zeros(40), results=("value", "h"))
        (rows, columns, values) = sparse_hessian(bend)(1 / (arange(40) + 2))
        rows
        columns
        values
        [40, 40, 79]"#,
    );
    let got = project.call(
        "k",
        r#"double value, *h = doubles(K_H_LEN);
        if (k(ramp(K_X_LEN), &value, h, guarded(K_SCRATCH_BYTES))) return 1;
        list(k_h_rows, K_H_LEN), list(k_h_columns, K_H_LEN), show(h, K_H_LEN);
        printf("[%d, %d, %d]\n", K_H_HEIGHT, K_H_WIDTH, (int)k_h_column_starts[K_H_WIDTH]);"#,
    );
    assert!(agrees(&got, &want, [1e-14, 0.0]), "{got} is not {want}");
}

#[test]
fn each_fault_returns_a_code_whose_message_has_its_line() {
    let project = Project::new();
    project.run(
        r#"f(x, int, n) = {
            picked = x[int]
            (picked, while_loop(|c| c > 1, |c| c / 2, x[0], max_steps=5), i64(7) / n)
        }
        export("k", f, zeros(4), i64(zeros(100)), i64(1))"#,
    );
    let got = project.call(
        "k",
        r#"double *x = ramp(4), *picked = doubles(100), halved;
        int64_t at[100] = {3, -4}, n = 2, quotient;
        char *scratch = guarded(K_SCRATCH_BYTES);
        #define TRY(scratch) printf("\"%s\"\n", k_message(k(x, at, &n, picked, &halved, &quotient, scratch)))
        TRY(scratch), show(picked, 2);
        at[99] = 4, TRY(scratch);
        at[99] = INT64_MIN, TRY(scratch);
        at[99] = 0, x[0] = 1e9, TRY(scratch);
        x[0] = 0, n = 0, TRY(scratch);"#,
    );
    let index = "an index is out of range for an axis of extent 4, or is not a whole number (model.gl:2:22)";
    let steps = "the loop's condition still holds after max_steps = 5 (model.gl:3:22)";
    let division = "an integer was divided by zero (model.gl:3:82)";
    assert_eq!(got, json!(["no error", [0.2, 0.5], index, index, steps, division]));
}

#[test]
fn scratch_memory_that_is_not_aligned_is_refused() {
    let project = Project::new();
    project.run(&format!("{PENDULUM}\nexport(\"k\", f, ones(3))"));
    let got = project.call(
        "k",
        r#"double value, *slope = doubles(3);
        printf("\"%s\"\n", k_message(k(ramp(3), &value, slope, guarded(K_SCRATCH_BYTES + 8))));
        printf("%d\n", k(ramp(3), &value, slope, NULL));"#,
    );
    assert_eq!(got, json!(["the scratch memory is null, or is not aligned to 64 bytes", 1]));
}

#[test]
fn every_type_has_its_own_in_c() {
    let project = Project::new();
    project.run(
        r#"export("k", |(λ, keep), z| (where(keep, λ, 0), z * z, λ > 1), (f32([0, 0]), [true, true]), 1i)"#,
    );
    let declaration =
        "int k(const float *in0, const bool *keep, const double *z, float *out0, double *out1, bool *out2, ";
    assert!(project.read("k.h").contains(declaration), "{}", project.read("k.h"));
    let got = project.call(
        "k",
        r#"float x[2] = {0.5f, 3}, kept[2];
        bool keep[2] = {true, false}, large[2];
        double z[K_Z_LEN] = {1, 2}, square[2];
        if (k(x, keep, z, kept, square, large, guarded(K_SCRATCH_BYTES))) return 1;
        printf("[%g, %g, %g, %g, %d, %d]\n", kept[0], kept[1], square[0], square[1], large[0], large[1]);"#,
    );
    assert_eq!(got, json!([[0.5, 0, -3, 4, 0, 1]]));
}

#[test]
fn a_file_name_stays_text_in_the_header() {
    let (project, name) = (Project::new(), "a\"; *??( é\\\n#error.gl");
    fs::write(project.folder.path().join(name), r#"export("k", |x, i| x[i], zeros(2), 0)"#).unwrap();
    spawn(project.folder.path(), &["run", name, "--json"], "").json();
    let got = project.call(
        "k",
        r#"double i = 0.5, y;
        const char *text = k_message(k(ramp(2), &i, &y, guarded(K_SCRATCH_BYTES)));
        while (*text) printf("%d\n", (unsigned char)*text++);"#,
    );
    let message = String::from_utf8(serde_json::from_value(got).unwrap()).unwrap();
    assert!(message.ends_with(&format!("({name}:1:20)")), "{message}");
}

#[test]
fn a_refused_export_leaves_the_old_files_whole() {
    let project = Project::new();
    project.run(r#"export("k", sin, 1); export("half", sin, 1)"#);
    let folder = project.folder.path();
    fs::remove_file(folder.join("half.h")).unwrap();
    fs::create_dir(folder.join("half.h")).unwrap();
    let files = || {
        let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let kept = paths.filter(|path| !path.ends_with("model.gl"));
        kept.map(|path| (path.clone(), fs::read(path).ok())).collect::<std::collections::BTreeMap<_, _>>()
    };
    let before = files();
    for (arguments, message) in [
        (r#""2k", cos, 1"#, "not a C identifier"),
        (r#""../k", cos, 1"#, "not a C identifier"),
        (r#""", cos, 1"#, "not a C identifier"),
        (r#""k", cos, 1, results="a */ b""#, "not a C identifier"),
        (r#""class", cos, 1"#, "cannot name a kernel"),
        (r#""sin", cos, 1"#, "cannot name a kernel"),
        (r#""k", cos, 1, results=("a", "b")"#, "1 results, but there are 2 names"),
        (r#""k", cos, 1, target="vax""#, "there is no target"),
        (r#""k", cos, "one""#, "must be tensors"),
        (r#""k", |x| x @ ones(3), ones(2)"#, "cannot multiply"),
        (r#""k", cos, 1, folder="absent""#, "no such folder"),
        (r#""half", cos, 1"#, "not a plain file"),
    ] {
        let answer = project.attempt(&format!("export({arguments})"));
        assert!(answer.status == 1 && answer.err.contains(message), "{arguments}: {answer:?}");
        assert!(files() == before, "{arguments}");
    }
}

#[test]
fn each_system_gets_its_format() {
    for (target, magic) in [
        ("aarch64-linux", &b"\x7fELF"[..]),
        ("aarch64-macos", b"\xcf\xfa\xed\xfe\x0c\0\0\x01"),
        ("x86-64-v3-macos", b"\xcf\xfa\xed\xfe\x07\0\0\x01"),
        ("x86-64-v2-windows", b"\x64\x86"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let code =
            format!("{PENDULUM}\nexport(\"k\", f, ones(3), target={target:?}, folder={:?})", folder.path());
        run(&["eval", "--json", &code]).json();
        assert!(fs::read(folder.path().join("k.o")).unwrap().starts_with(magic), "{target}");
    }
}

#[test]
#[ignore = "needs the static library, from `cargo build --workspace`"]
fn a_large_product_links_the_static_library_and_allocates_nothing() {
    let library = Path::new(BINARY).with_file_name("libgradlift_routines.a");
    let project = Project { libraries: vec![library.to_str().unwrap().into()], ..Project::new() };
    let definitions = "w = sin(reshape(arange(200 * 200), [200, 200]))
        f = value_and_grad(|x| sum(tanh(x @ w)) + logdet(x + eye(200)))";
    project.compare(definitions, "[200, 200]", "host", 1e-13);
    assert!(project.read("k.h").contains("#define K_NEEDS_ROUTINES 1"));
    let got = project.call(
        "k",
        r#"double *x = ramp(K_X_LEN), value, *slope = doubles(K_B_LEN);
        int code = k(x, &value, slope, guarded(K_SCRATCH_BYTES));
        struct mallinfo2 heap = mallinfo2();
        printf("[%d, %d]\n", code, (int)(heap.arena + heap.hblkhd));"#,
    );
    assert_eq!(got, json!([[0, 0]]));
}

#[test]
#[ignore = "needs g++"]
fn the_header_is_cpp_too() {
    let project = Project::new();
    project.run(r#"export("k", |new| sparse_jacobian(|x| x[1:] * x[0])(new), zeros(3))"#);
    let main = r#"#include "k.h"
        int main() {
            alignas(K_SCRATCH_ALIGNMENT) char scratch[K_SCRATCH_BYTES];
            double x[] = {2, 3, 4}, entries[K_OUT0_LEN];
            return k(x, entries, scratch) || entries[1] != 4 || k_out0_rows[1] != 1;
        }"#;
    fs::write(project.folder.path().join("main.cpp"), main).unwrap();
    project.output(&[&["g++", "-std=c++11"][..], &STRICT, &["main.cpp", "k.o", "-o", "main"]].concat());
    project.output(&[project.folder.path().join("main").to_str().unwrap()]);
}

#[cfg(target_arch = "x86_64")]
#[test]
#[ignore = "needs the packages qemu-user and gcc-aarch64-linux-gnu"]
fn an_object_for_arm_runs_there() {
    let emulator = vec!["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"];
    let project = Project { compiler: "aarch64-linux-gnu-gcc".into(), emulator, ..Project::new() };
    project.compare(PENDULUM, "[3]", "aarch64", 1e-12);
    project.compare("f = value_and_grad(|x| logsumexp(floor(x * 99) * erf(x)))", "[1001]", "aarch64", 1e-12);
}

#[cfg(target_arch = "x86_64")]
#[test]
#[ignore = "needs the package qemu-user"]
fn each_level_runs_on_its_oldest_cpu_and_knows_an_older_one() {
    let levels =
        [("x86-64", "qemu64,-sse3"), ("x86-64-v2", "Nehalem"), ("x86-64-v3", "Haswell"), ("x86-64-v4", "")];
    for pair in levels.windows(2) {
        let project = Project { emulator: vec!["qemu-x86_64", "-cpu", pair[0].1], ..Project::new() };
        project.compare(PENDULUM, "[3]", pair[0].0, 1e-12);
        project.compare(
            "f = value_and_grad(|x| logsumexp(floor(x * 99) * erf(x)))",
            "[1001]",
            pair[0].0,
            1e-12,
        );
        project.run(&format!(r#"export("k", sin, 1, target="{}")"#, pair[1].0));
        assert_eq!(project.call("k", r#"printf("%d\n", k_supported());"#), json!([0]));
    }
}
