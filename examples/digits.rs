//! A small convolutional network that reads handwritten digits, which `data/README.md` credits.
//!
//! `cargo run --release --example digits`

mod picture;

use std::error::Error;

use gradlift::prelude::*;

const BATCH: usize = 32;
const STEPS_PER_REPORT: usize = 100;

#[derive(Tree, Clone, Copy)]
struct Layer<T> {
    weights: T,
    bias: T,
}

#[derive(Tree, Clone, Copy)]
struct Network<T> {
    filters: [Layer<T>; 2],
    dense: Layer<T>,
}

/// A network, and what Adam remembers of its gradients.
#[derive(Tree)]
struct Training<T> {
    network: Network<T>,
    mean: Network<T>,
    square: Network<T>,
    steps: T,
}

fn untrained(key: Tensor) -> Training<Tensor> {
    let layer = |key, shape: &[usize]| {
        let weights = random::normal_f32(key, shape);
        let outputs = weights.dim(-1);
        let scale = (2.0 * outputs as f64 / weights.size() as f64).sqrt();
        Layer { weights: scale * weights, bias: zeros(outputs).cast(DType::F32) }
    };
    let [a, b, c] = random::split(key, 3).unpack();
    let network = Network {
        filters: [layer(a, &[3, 3, 1, 16]), layer(b, &[3, 3, 16, 32])],
        dense: layer(c, &[128, 10]),
    };
    let nothing = network.map_leaves(Tensor::zeros_like);
    Training { network, mean: nothing, square: nothing, steps: constant(0f32) }
}

fn logits(network: &Network<Tensor>, pixels: Tensor) -> Tensor {
    let mut x = pixels.reshape([-1, 8, 8, 1]) / 16.0;
    for layer in &network.filters {
        x = (x.conv2d(layer.weights, 1, Padding::Same) + layer.bias).relu().max_pool(2);
    }
    x.reshape([-1, 128]).matmul(network.dense.weights) + network.dense.bias
}

/// The cross-entropy of rows of 64 pixels and a digit.
fn loss(network: Network<Tensor>, rows: Tensor) -> Tensor {
    -logits(&network, rows.at((.., ..64))).log_softmax(1).at((arange(rows.dim(0)), rows.at((.., 64)))).mean()
}

/// One step of Adam on a batch of rows, and the loss before it.
fn adam(old: Training<Tensor>, batch: Tensor) -> (Training<Tensor>, Tensor) {
    let (value, gradient) = value_and_grad(loss)(old.network, batch);
    let steps = old.steps + 1.0;
    let mean = old.mean.zip_leaves(&gradient, |mean, g| 0.9 * mean + 0.1 * g);
    let square = old.square.zip_leaves(&gradient, |square, g| 0.999 * square + 0.001 * g * g);
    let unbiased = |average: Tensor, decay: f32| average / (1.0 - constant(decay).pow(steps));
    let change = mean.zip_leaves(&square, |m, s| unbiased(m, 0.9) / (unbiased(s, 0.999).sqrt() + 1e-8));
    let rate = 0.005 / (1.0 + steps / 300.0);
    let network = old.network.zip_leaves(&change, |weights, change| weights - rate * change);
    (Training { network, mean, square, steps }, value)
}

/// The loss at each step, and the share of held-out digits that are then read right.
fn train(reports: i64) -> Result<(Vec<f64>, f64), Box<dyn Error>> {
    let cells = include_str!("data/digits.csv").lines().flat_map(|line| line.split(','));
    let cells = cells.map(str::parse).collect::<Result<Vec<f32>, _>>()?;
    let rows = |held: bool| {
        let numbered = cells.chunks(65).enumerate().filter(|(number, _)| (number % 5 == 0) == held);
        Array::from_rows(numbered.map(|(_, row)| row))
    };
    let (lessons, held) = (rows(false)?, rows(true)?);

    // One call draws its batches and takes all its steps in the compiled code.
    let learn = jit(|training: Training<Tensor>, rows: Tensor, seed: Tensor| {
        let picks = (random::uniform(random::key(seed), [STEPS_PER_REPORT, BATCH]) * rows.dim(0)).floor();
        scan(|training, picks| adam(training, rows.at(picks)), training, picks)
    });
    let score = jit(|network: Network<Tensor>, rows: Tensor| {
        logits(&network, rows.at((.., ..64))).argmax_axis(1).eq(rows.at((.., 64)).cast(DType::I64)).mean()
    });
    let mut training = jit(|| untrained(random::key(0))).call(())?;
    let (mut history, mut accuracy) = (Vec::new(), 0.0);
    for seed in 1..=reports {
        let losses;
        (training, losses) = learn.call((&training, &lessons, seed))?;
        accuracy = score.call((&training.network, &held))?.item()?;
        history.extend(losses.iter());
        let recent = losses.iter().sum::<f64>() / STEPS_PER_REPORT as f64;
        println!(
            "step {:>4}   loss {recent:.4}   held-out accuracy {:.1}%",
            training.steps,
            100.0 * accuracy
        );
    }
    Ok((history, accuracy))
}

fn main() -> Result<(), Box<dyn Error>> {
    let (history, _) = train(10)?;
    let steps = (0..history.len()).map(|step| step as f64).collect();
    Ok(picture::draw("digits.svg", "Training, by step", false, &[("loss of the batch", steps, history)])?)
}

#[test]
fn learns_to_read_digits_that_it_has_not_seen() {
    let (history, accuracy) = train(3).unwrap();
    assert!(history[0] > 2.0 && accuracy > 0.96, "{} and {accuracy}", history[0]);
}
