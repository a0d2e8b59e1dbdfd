//! The ground state of a complex Hermitian matrix by gradient descent: an electron on a ring of atoms, with a
//! magnetic field through the ring and one atom that attracts it.
//!
//! `cargo run --release --example ground_state`

mod picture;

use std::error::Error;

use gradlift::prelude::*;

const SITES: usize = 80;
/// The phase that the field adds to each hop.
const PHASE: f64 = 0.9;
/// How much lower the energy is on the middle atom.
const WELL: f64 = 0.8;

fn hamiltonian() -> Tensor {
    let next = concat([eye(SITES).at(1..), eye(SITES).at(..1)], 0);
    let hops = -next * Complex::from_polar(1.0, PHASE);
    hops + hops.herm() - zeros(SITES).set(SITES / 2, WELL).diag()
}

fn energy(wave: Tensor, h: Tensor) -> Tensor {
    wave.conj().dot(h.matmul(wave)).real() / wave.norm().square()
}

/// The lowest energy, and the real part, the imaginary part and the magnitude of its wave.
fn ground_state() -> gradlift::Result<(f64, [Array; 3])> {
    let descend = jit(|| {
        let h = hamiltonian();
        let [re, im] = random::normal(random::key(0), [2, SITES]).unpack();
        // With the conjugate convention, a step against the gradient descends for complex numbers too.
        let step = |wave: Tensor| {
            let lower = wave - 0.2 * grad(energy)(wave, h);
            lower / lower.norm()
        };
        let wave = repeat(600, step, complex(re, im));
        // The overall phase is free: choose the one that makes the peak real.
        let wave = wave * wave.at(SITES / 2).conj() / wave.at(SITES / 2).abs();
        (energy(wave, h), [wave.real(), wave.imag(), wave.abs()])
    });
    let (energy, parts) = descend.call(())?;
    Ok((energy.item()?, parts))
}

/// The energy of the bound state on a long ring.
fn exact() -> f64 {
    -WELL.hypot(2.0)
}

fn main() -> Result<(), Box<dyn Error>> {
    let (energy, [re, im, size]) = ground_state()?;
    println!("energy by descent  {energy:.12}\nby the formula     {:.12}", exact());
    let line = |name, part: Array| (name, (0..SITES).map(|site| site as f64).collect(), part.to_vec());
    let lines = [line("real part", re), line("imaginary part", im), line("magnitude", size)];
    Ok(picture::draw("ground_state.svg", "The ground state, by atom", false, &lines)?)
}

#[test]
fn finds_the_bound_state() {
    let (energy, [re, im, _]) = ground_state().unwrap();
    assert!((energy - exact()).abs() < 1e-12, "{energy}");
    // Each hop from the peak turns the wave back by the phase, and shrinks it by a fixed factor.
    let wave = |site: usize| Complex::new(re.to_vec()[site], im.to_vec()[site]);
    let hop = Complex::from_polar((-(WELL / 2.0).asinh()).exp(), -PHASE);
    assert!((wave(SITES / 2 + 1) / wave(SITES / 2) - hop).norm() < 1e-9);
}
