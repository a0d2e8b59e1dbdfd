//! Processors that have only a part of an instruction set, as virtual machines do.

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{BINARY, agrees};

/// `a` is `2 I + 1 1ᵀ`, whose eigenvalues are 2 and, once, `n + 2`.
const PROGRAM: &str = "a(n) = 2 * eye(n) + 1
sum(solve(a(25), ones(25)))
logdet(a(40))
sum(log(diag(cholesky(a(40)))))
sum(lstsq(a(40), ones(40)))
sum(f32(a(40)) @ f32(a(40)))
sum(conv2d(ones([1, 9, 9, 2]), ones([4, 4, 2, 8])))
eigh(a(40))[0][-1]
eigh(complex(a(12), zeros([12, 12])))[0][0]
sum(svd(a(40))[1])
sum(svd(concat((a(20), a(20))))[1]^2)
sum(log(diag(qr(a(40))[1])))
sum(irfft(rfft(arange(97)), 97))
real(ifft(fft(arange(360))))[-1]
places = arange(1600)
rows = floor(places / 40)
columns = places - 40 * rows
sum(sparse_solve((rows, columns, reshape(a(40), [1600])), ones([40, 8])))";

#[test]
#[ignore = "needs qemu-x86_64, from the package qemu-user"]
fn routines_run_with_only_one_of_avx2_and_fma() {
    let logdet = 39.0 * 2f64.ln() + 42f64.ln();
    let want = json!([
        25.0 / 27.0,
        logdet,
        logdet / 2.0,
        40.0 / 42.0,
        40 * 42 * 42,
        36 * 32 * 8,
        42,
        2,
        120,
        2 * (19 * 4 + 22 * 22),
        logdet,
        48 * 97,
        359,
        320.0 / 42.0
    ]);
    for cpu in ["Haswell,-fma", "Opteron_G5"] {
        for backend in ["jit", "interp"] {
            let arguments = ["-cpu", cpu, BINARY, "eval", PROGRAM, "--json", "--backend", backend];
            let output =
                Command::new("qemu-x86_64").args(arguments).output().expect("qemu-x86_64 is installed");
            assert!(output.status.success(), "{cpu}: {output:?}");
            let lines = String::from_utf8(output.stdout).unwrap();
            let got: Value = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
            assert!(agrees(&got, &want, [1e-12, 0.0]), "{cpu}, {backend}: {got}");
        }
    }
}

#[test]
#[ignore = "needs qemu-x86_64, from the package qemu-user"]
fn the_jit_rounds_without_sse41() {
    let program = "x = [-2.5, -1, -0.3, 0, 0.3, 0.5, 1.5, 8388607.5, -4503599627370495.5, 1e300]
        floor(x)
        ceil(x)
        floor(f32(x[:8]))
        1 / ceil(x[2]) < 0";
    let arguments = ["-cpu", "core2duo", BINARY, "eval", program, "--json"];
    let output = Command::new("qemu-x86_64").args(arguments).output().expect("qemu-x86_64 is installed");
    assert!(output.status.success(), "{output:?}");
    let lines = String::from_utf8(output.stdout).unwrap();
    let got: Value = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
    let x = [-2.5, -1.0, -0.3, 0.0, 0.3, 0.5, 1.5, 8388607.5, -4503599627370495.5, 1e300];
    let want = json!([x.map(f64::floor), x.map(f64::ceil), x.map(f64::floor)[..8], true]);
    assert!(agrees(&got, &want, [0.0, 0.0]), "{got}");
}

/// `PR_SET_MDWE` is how a service manager forbids executable pages that were writable.
#[test]
#[ignore = "needs Linux 6.3 and Python"]
fn a_system_that_forbids_executable_pages_is_told_the_ways_out() {
    let forbid = "import ctypes, os, sys; assert ctypes.CDLL(None).prctl(65, 1, 0, 0, 0) == 0; os.execv(sys.argv[1], sys.argv[1:])";
    let run = |backend| {
        let arguments = ["-c", forbid, BINARY, "eval", "grad(|x| x^3)(2)", "--backend", backend];
        Command::new("python3").args(arguments).output().unwrap()
    };
    let error = String::from_utf8(run("jit").stderr).unwrap();
    let parts = ["refuses executable pages", "--backend interp", "export"];
    assert!(parts.iter().all(|part| error.contains(part)), "{error}");
    assert_eq!(run("interp").stdout, b"12\n");
}
