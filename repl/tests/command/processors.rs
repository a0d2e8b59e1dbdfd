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
