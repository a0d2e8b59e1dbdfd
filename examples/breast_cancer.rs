//! Logistic regression on the Wisconsin breast cancer table, which `data/README.md` credits.
//!
//! `cargo run --release --example breast_cancer`

use std::error::Error;
use std::time::Instant;

use gradlift::prelude::*;

const FEATURES: usize = 30;
const STEPS: usize = 1000;

#[derive(Tree, Clone, Copy)]
struct Model<T> {
    weights: T,
    bias: T,
}

/// The log odds that each row of `x` is benign.
fn logits(model: &Model<Tensor>, x: Tensor) -> Tensor {
    x.matmul(model.weights) + model.bias
}

fn loss(model: Model<Tensor>, x: Tensor, y: Tensor) -> Tensor {
    let z = logits(&model, x);
    (z.softplus() - y * z).mean() + 0.01 * model.weights.square().sum()
}

/// The measurements and the diagnoses of the rows whose numbers are `wanted`.
fn rows(wanted: impl Fn(usize) -> bool) -> Result<(Array, Vec<f64>), Box<dyn Error>> {
    let (mut x, mut y) = (Vec::new(), Vec::new());
    for (_, line) in include_str!("data/breast_cancer.csv").lines().enumerate().filter(|row| wanted(row.0)) {
        let cells = line.split(',').map(str::parse).collect::<Result<Vec<f64>, _>>()?;
        x.extend_from_slice(&cells[..FEATURES]);
        y.push(cells[FEATURES]);
    }
    Ok((Array::new(x, [y.len(), FEATURES])?, y))
}

/// The last loss, and how many of the held-out rows get the right diagnosis.
fn fit() -> Result<(f64, f64), Box<dyn Error>> {
    let (x, y) = rows(|row| row % 5 != 0)?;
    let (held_x, held_y) = rows(|row| row % 5 == 0)?;
    println!("{} biopsies to learn from, {} held out, {FEATURES} measurements each\n", y.len(), held_y.len());

    let standardise = jit(|x: Tensor, held: Tensor| {
        let (mean, deviation) = (x.mean_axis(0), x.std_axis(0));
        ((x - mean) / deviation, (held - mean) / deviation)
    });
    let (x, held_x) = standardise.call((&x, &held_x))?;

    // One kernel has the loss, its gradient and the step downhill.
    let step = jit(|model: Model<Tensor>, x: Tensor, y: Tensor| {
        let (value, gradient) = value_and_grad(loss)(model, x, y);
        (value, model.zip_leaves(&gradient, |parameter, slope| parameter - 0.5 * slope))
    });
    let mut model = Model { weights: Array::from([0.0; FEATURES]), bias: Array::from(0.0) };
    let clock = Instant::now();
    let kernel = step.compile((&model, &x, &y))?;
    let compile_time = clock.elapsed();

    let (mut losses, mut next, mut scratch) = ([0.0; STEPS], model.clone(), kernel.scratch()?);
    let clock = Instant::now();
    for value in &mut losses {
        kernel.run((&model, &x, &y), (value, &mut next), &mut scratch)?;
        std::mem::swap(&mut model, &mut next);
    }
    let gradient_time = clock.elapsed() / STEPS as u32;
    for step in [1, 2, 3, 10, 30, 100, 300, STEPS] {
        println!("step {step:>4}   loss {:.6}", losses[step - 1]);
    }

    let score = jit(|model: Model<Tensor>, x: Tensor, y: Tensor| logits(&model, x).gt(0).eq(y.gt(0)).sum());
    let (right, count) = (score.call((&model, &held_x, &held_y))?.item()?, held_y.len() as f64);
    println!("\nheld-out accuracy   {:.1}% ({right} of {count})", 100.0 * right / count);
    println!("compile time        {compile_time:.1?}");
    println!("time per gradient   {gradient_time:.1?}");
    Ok((losses[STEPS - 1], right))
}

fn main() -> Result<(), Box<dyn Error>> {
    fit().map(drop)
}

/// The figures are those of scikit-learn's `LogisticRegression(C=1 / (0.02 * 455), tol=1e-12)` on the same rows.
#[test]
fn agrees_with_scikit_learn() {
    let (loss, right) = fit().unwrap();
    assert!((loss - 0.116_943_963_197).abs() < 1e-9, "{loss}");
    assert_eq!(right, 109.0);
}
