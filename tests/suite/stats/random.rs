//! Each generator against its distribution, whose functions `sweep` has compared with mpmath. The seeds are fixed, and each
//! test would fail a right generator with one seed in ten thousand.

use gradlift::apply::{value_and_grad, vmap};
use gradlift::prelude::*;
use gradlift::stats::*;

use crate::backends::{assert_gives, both, error_of, eval};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;
const DRAWS: usize = 40_000;
const LEVEL: f64 = 1e-4;

/// The numbers of each result of a compiled function. The interpreter is compared with it on fewer draws.
fn computed<const N: usize>(f: impl FnOnce() -> [Tensor; N]) -> [Vec<f64>; N] {
    let results = eval(&Options::new(), f).unwrap();
    std::array::from_fn(|k| results[k].to_vec())
}

/// Kolmogorov and Smirnov's test that numbers are uniform from 0 to 1.
#[track_caller]
fn assert_uniform(label: &str, mut numbers: Vec<f64>) {
    numbers.sort_by(f64::total_cmp);
    let n = numbers.len() as f64;
    let bound = (-(LEVEL / 2.0).ln() / (2.0 * n)).sqrt();
    for (k, number) in numbers.into_iter().enumerate() {
        assert!((number - (k as f64 + 0.5) / n).abs() < bound, "{label}: draw {k} of {n} is at {number}");
    }
}

/// Pearson's test that draws of 0, 1, .. have these masses. Neighbours are pooled until they expect 200 draws.
#[track_caller]
fn assert_masses(label: &str, draws: &[f64], masses: &[f64]) {
    let mut counts = vec![0.0; masses.len()];
    for &draw in draws {
        assert!(draw >= 0.0 && draw.fract() == 0.0 && masses[draw as usize] > 0.0, "{label} gave {draw}");
        counts[draw as usize] += 1.0;
    }
    let (mut cells, mut cell) = (Vec::new(), [0.0; 2]);
    for (count, mass) in counts.into_iter().zip(masses) {
        cell = [cell[0] + count, cell[1] + mass * draws.len() as f64];
        if cell[1] >= 200.0 {
            cells.push(std::mem::take(&mut cell));
        }
    }
    let last = cells.pop().unwrap();
    cells.push([last[0] + cell[0], last[1] + cell[1]]);
    let statistic: f64 = cells.iter().map(|[got, want]| (got - want).powi(2) / want).sum();
    let [tail] =
        computed(|| [parameter((cells.len() - 1) as f64 / 2.0).gammaincc(parameter(statistic / 2.0))]);
    assert!(tail[0] > LEVEL, "{label}: {statistic} for {} cells", cells.len());
}

/// Numbers that are uniform if the draws are normal.
fn scores(draws: Tensor, mean: f64, variance: f64) -> Tensor {
    ((draws - parameter(mean)) / parameter(variance.sqrt())).ndtr()
}

fn key(seed: usize) -> Tensor {
    random::key(parameter(seed as i64))
}

#[test]
fn gamma_draws_follow_their_distribution() {
    let cases = [(0.02, 1.0), (0.5, 3.0), (0.999, 1e-9), (1.0, 1.0), (2.5, 1e9), (40.0, 0.5), (1e4, 1.0)];
    for (seed, (a, rate)) in cases.into_iter().enumerate() {
        let [masses] = computed(|| {
            let (a, rate) = (parameter(a), parameter(rate));
            [gamma_lcdf(gamma_rng(key(seed), a, rate, DRAWS), a, rate).exp()]
        });
        assert_uniform(&format!("gamma({a}, {rate})"), masses);
    }
    let [huge] = computed(|| [scores(gamma_rng(key(7), 1e22, 1, DRAWS), 1e22, 1e22)]);
    assert_uniform("a huge shape", huge);
    // Nearly all of these underflow.
    let [is_seen, below] =
        computed(|| [gamma_rng(key(8), 1e-4, 1, DRAWS).gt(1e-300), gamma_lcdf(1e-300, 1e-4, 1).exp()]);
    assert_masses("a tiny shape", &is_seen, &[below[0], 1.0 - below[0]]);
}

#[test]
fn beta_draws_follow_their_distribution() {
    for (seed, (a, b)) in
        [(0.5, 0.5), (0.03, 2.0), (1.0, 1.0), (2.0, 0.4), (3.0, 1e9), (500.0, 800.0)].into_iter().enumerate()
    {
        let [masses] = computed(|| {
            let (a, b) = (parameter(a), parameter(b));
            [beta_lcdf(beta_rng(key(seed), a, b, DRAWS), a, b).exp()]
        });
        assert_uniform(&format!("beta({a}, {b})"), masses);
    }
    // In the limit all the mass is at the ends, and the mean is still `a / (a + b)`.
    let [ends] = computed(|| [beta_rng(key(6), 1e-310, 3e-310, DRAWS)]);
    assert_masses("tiny shapes", &ends, &[0.75, 0.25]);
}

#[test]
fn poisson_draws_follow_their_distribution() {
    for (seed, rate) in [0.02, 1.0, 9.99, 10.0, 14.5, 80.0, 3000.0].into_iter().enumerate() {
        let [draws, masses] = computed(|| {
            let rate = parameter(rate);
            [poisson_rng(key(seed), rate, DRAWS), poisson_lpmf(arange(4000), rate).exp()]
        });
        assert_masses(&format!("poisson({rate})"), &draws, &masses);
    }
    for rate in [1e9, 1e15, 1e24] {
        let [huge] = computed(|| [scores(poisson_rng(key(7), parameter(rate), DRAWS), rate, rate)]);
        assert_uniform(&format!("poisson({rate})"), huge);
    }
}

#[test]
fn binomial_draws_follow_their_distribution() {
    let cases = [
        (1.0, 0.3),
        (19.0, 0.5),
        (20.0, 0.5),
        (12.0, 0.9),
        (60.0, 0.8),
        (1e12, 3e-12),
        (1e12, 1e-11),
        (5000.0, 0.4),
    ];
    for (seed, (n, p)) in cases.into_iter().enumerate() {
        let [draws, masses] = computed(|| {
            let (n, p) = (parameter(n), parameter(p));
            [binomial_rng(key(seed), n, p, DRAWS), binomial_lpmf(arange(4000), n, p).exp()]
        });
        assert_masses(&format!("binomial({n}, {p})"), &draws, &masses);
    }
    let [huge] = computed(|| [scores(binomial_rng(key(8), 1e15, 0.7, DRAWS), 7e14, 2.1e14)]);
    assert_uniform("many trials", huge);
}

#[test]
fn categories_follow_the_logits_of_their_row() {
    let masses = [[0.0, 0.5, 0.0, 0.1, 0.4, 0.0], [0.3, 0.01, 0.09, 0.2, 0.2, 0.2]];
    let logits = || parameter(masses).log() + constant([[900.0], [-900.0]]);
    let rows = computed(|| categorical_logit_rng(key(0), logits(), [DRAWS, 2]).t().unpack::<2>());
    rows.iter().zip(masses).for_each(|(draws, masses)| assert_masses("a row", draws, &masses));
}

#[test]
fn whole_numbers_are_uniform_even_in_the_widest_ranges() {
    let [few] = computed(|| [randint(key(0), -3, 4, DRAWS) + 3]);
    assert_masses("seven numbers", &few, &[1.0 / 7.0; 7]);
    // A plain remainder of 63 bits would give the first third of these twice its share.
    let width = 3i64 << 61;
    let [wide, odd] = computed(|| {
        let draws = randint(key(1), 0, width, DRAWS);
        [draws.cast(DType::F64) / width as f64, draws & 1]
    });
    assert_uniform("a wide range", wide);
    assert_masses("its last bit", &odd, &[0.5; 2]);
    assert_gives(|| randint(key(2), i64::MAX - 1, i64::MAX, ()) - i64::MAX, &[-1.0]);
    assert_gives(|| randint(key(2), parameter([2.0, 5.0]), [3i64, 6], 2), &[2.0, 5.0]);
}

#[test]
fn every_order_is_equally_likely() {
    let [codes] = computed(|| {
        let orders = vmap(|key| permutation(key, 4), random::split(key(0), DRAWS), 0);
        [(orders * [1i64, 4, 16, 64]).sum_axis(1)]
    });
    let is_order = |code: usize| (0..4).fold(0, |seen, k| seen | 1 << (code >> (2 * k) & 3)) == 15;
    assert_masses("orders", &codes, &Vec::from_iter((0..256).map(|code| f64::from(is_order(code)) / 24.0)));
    assert_gives(
        || [0, 1, 300].map(|n| permutation(key(1), n).sort(0)),
        &Vec::from_iter((0..1).chain(0..300).map(f64::from)),
    );
}

#[test]
fn extreme_parameters_give_their_limits_and_invalid_ones_nan() {
    let bad = || parameter([-1.0, INF, -INF, NAN, 0.0]);
    assert_gives(|| [gamma_rng(key(0), bad(), 1, 5), gamma_rng(key(0), 1, bad(), 5)], &[NAN; 10]);
    assert_gives(|| [beta_rng(key(0), bad(), 1, 5), beta_rng(key(0), 1, bad(), 5)], &[NAN; 10]);
    let counts = || {
        [
            poisson_rng(key(0), bad(), 5),
            binomial_rng(key(0), bad(), 0.5, 5),
            binomial_rng(key(0), 50, bad(), 5),
        ]
    };
    assert_gives(counts, &[NAN, NAN, NAN, NAN, 0.0].repeat(3));
    assert_gives(|| binomial_rng(key(0), parameter([2.5, 50.0]), 1, 2), &[NAN, 50.0]);
    let logits = || parameter([[NAN, 0.0], [INF, 0.0], [-INF, -INF], [-INF, -1e300]]);
    assert_gives(|| categorical_logit_rng(key(0), logits(), 4), &[NAN, NAN, NAN, 1.0]);
    let huge = [1e31, 3e33, 7e40, 1e300, f64::MAX];
    assert_gives(|| [gamma_rng(key(0), huge, 1, 5), poisson_rng(key(0), huge, 5)], &huge.repeat(2));
    assert_gives(|| binomial_rng(key(0), huge, 0.3, 5), &huge.map(|n| 0.3 * n));
    assert_gives(|| beta_rng(key(0), huge, huge, 5), &[0.5; 5]);
}

/// Draws of each kind that depend on a positive `x`, by each method.
fn assorted(key: Tensor, x: Tensor) -> Tensor {
    let sizes = x * [0.1, 1.0, 30.0];
    let draws = [
        gamma_rng(key, sizes, 2, 3),
        beta_rng(key, sizes, 2, 3),
        poisson_rng(key, sizes, 3),
        binomial_rng(key, [5i64, 50, 500], x.sigmoid(), 3),
        categorical_logit_rng(key, sizes.log(), 3),
        randint(key, 0, sizes.ceil(), 3).cast(DType::F64),
        permutation(key, 3).cast(DType::F64),
    ];
    concat(draws, 0)
}

#[test]
fn draws_are_the_same_alone_in_a_batch_in_a_loop_and_on_both_back_ends() {
    let rows = || (random::split(key(0), 2), parameter([0.7, 4.0]));
    let [want] = computed(|| [stack([0, 1].map(|k| assorted(rows().0.at(k), rows().1.at(k))), 0)]);
    assert_gives(|| vmap(|(key, x)| assorted(key, x), rows(), 0), &want);
    assert_gives(|| scan(|(), (key, x)| ((), assorted(key, x)), (), rows()).1, &want);
}

#[test]
fn draws_have_no_derivative_and_the_precision_of_their_parameters() {
    assert_gives(|| value_and_grad(|x| assorted(key(0), x).sum() + 3.0 * x, parameter(2.0)).1, &[3.0]);
    both(|options| {
        let draws = eval(options, || [gamma_rng(key(0), [2f32], 1, [0, 4]), poisson_rng(key(0), 2, ())])?;
        assert_eq!((draws[0].dtype(), draws[0].shape()), (DType::F32, &[0, 4][..]));
        assert_eq!((draws[1].dtype(), draws[1].shape()), (DType::F64, &[][..]));
        Ok(())
    });
}

#[test]
fn bad_arguments_are_refused_at_the_callers_line() {
    type Program = fn() -> Tensor;
    let cases: [(Program, &str); 10] = [
        (|| gamma_rng(ones(2), 1, 1, 3), "a random key is an i64[2]"),
        (|| permutation(ones(2), 3), "a random key is an i64[2]"),
        (|| beta_rng(key(0), ones(2), 1, 3), "beta_rng cannot draw the shape [3]"),
        (|| poisson_rng(key(0), 1, -3), "negative"),
        (|| poisson_rng(key(0), complex(1.0, 2.0), 3), "poisson_rng takes real floats"),
        (|| categorical_logit_rng(key(0), zeros(0), 3), "at least one category"),
        (|| randint(key(0), 3, parameter(3i64), 2), "below high"),
        (|| randint(key(0), i64::MIN, 1, 2), "less than 2^63"),
        (|| randint(key(0), 0, parameter(2.5), 2), "whole numbers"),
        (|| randint(key(0), 0, 2.5, 2), "2.5 is not an i64"),
    ];
    for (f, words) in cases {
        let text = error_of(f).to_string();
        assert!(text.contains(words) && text.contains("stats/random.rs:"), "{text}");
    }
}
