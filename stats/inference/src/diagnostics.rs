//! The moments, quantiles, R-hat and effective sample sizes of one quantity's draws.
//!
//! The last two follow Vehtari, Gelman, Simpson, Carpenter and Bürkner, "Rank-normalization, folding, and
//! localization: an improved R-hat for assessing convergence of MCMC" (2021), with ArviZ's choices at the edges.

use std::sync::Arc;

use gradlift_math::Func;
use realfft::num_complex::Complex;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};

/// The probabilities of the quantiles that are reported. The outer two are those of the tail's sample size.
pub const PROBABILITIES: [f64; 3] = [0.05, 0.5, 0.95];
/// Each half of a chain needs a variance.
const FEWEST_DRAWS: usize = 4;

/// What the draws of one quantity show. All is NaN if a draw is, and the last three if they never vary.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Statistics {
    /// The mean.
    pub mean: f64,
    /// The standard deviation, with `n - 1` in its divisor.
    pub sd: f64,
    /// The quantiles at [`PROBABILITIES`], interpolated linearly.
    pub quantiles: [f64; 3],
    /// The effective sample size of the ranks.
    pub ess_bulk: f64,
    /// The lesser effective sample size of the outer quantiles.
    pub ess_tail: f64,
    /// The greater split R-hat of the ranks and of the ranks of the distances from the median.
    pub rhat: f64,
}

/// What the quantities of one run have in common.
pub struct Diagnostics {
    chains: usize,
    length: usize,
    /// The normal score of each rank, in steps of a half from 1.
    scores: Vec<f64>,
    forward: Arc<dyn RealToComplex<f64>>,
    inverse: Arc<dyn ComplexToReal<f64>>,
}

impl Diagnostics {
    /// For so many chains, each of `length` draws. Neither may be zero.
    pub fn new(chains: usize, length: usize) -> Diagnostics {
        let count = 2 * chains * (length / 2);
        let blom = |rank: f64| Func::Ndtri.eval_f64((rank - 0.375) / (count as f64 + 0.25), 0.0);
        let scores = (0..2 * count).map(|halves| blom(1.0 + halves as f64 / 2.0)).collect();
        // Twice a half chain, so that lags do not wrap round.
        let (mut planner, padded) = (RealFftPlanner::new(), length.next_power_of_two());
        let (forward, inverse) = (planner.plan_fft_forward(padded), planner.plan_fft_inverse(padded));
        Diagnostics { chains, length, scores, forward, inverse }
    }

    /// The statistics of `draws`, which has one chain after another.
    pub fn of(&self, draws: &[f64]) -> Statistics {
        assert_eq!(draws.len(), self.chains * self.length);
        let (nan, (mean, variance)) = (f64::NAN, moments(draws));
        let mut statistics = Statistics {
            mean,
            sd: variance.sqrt(),
            quantiles: [nan; 3],
            ess_bulk: nan,
            ess_tail: nan,
            rhat: nan,
        };
        if draws.iter().any(|x| x.is_nan()) {
            return statistics;
        }
        let ascending = sorted(draws);
        statistics.quantiles = PROBABILITIES.map(|probability| quantile(&ascending, probability));
        if is_constant(draws) {
            return Statistics { mean: draws[0], sd: 0.0, ..statistics };
        }
        if self.length < FEWEST_DRAWS {
            return statistics;
        }
        let halves = self.halves(draws);
        let median = quantile(&sorted(&halves), 0.5);
        let distances: Vec<f64> = halves.iter().map(|x| (x - median).abs()).collect();
        let bulk = self.normalised(&halves);
        let below =
            |limit: f64| self.sample_size(&Vec::from_iter(halves.iter().map(|&x| f64::from(x <= limit))));
        Statistics {
            ess_bulk: self.sample_size(&bulk),
            ess_tail: below(statistics.quantiles[0]).min(below(statistics.quantiles[2])),
            rhat: self.rhat(&bulk).max(self.rhat(&self.normalised(&distances))),
            ..statistics
        }
    }

    fn half(&self) -> usize {
        self.length / 2
    }

    /// Each chain as two, without the middle draw of an odd number.
    fn halves(&self, draws: &[f64]) -> Vec<f64> {
        let ends = draws
            .chunks(self.length)
            .flat_map(|chain| [&chain[..self.half()], &chain[self.length - self.half()..]]);
        ends.flatten().copied().collect()
    }

    /// The normal scores of the ranks. Ties share their mean rank.
    fn normalised(&self, values: &[f64]) -> Vec<f64> {
        let mut order: Vec<(f64, usize)> = values.iter().copied().zip(0..).collect();
        order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let (mut scores, mut lower) = (vec![0.0; values.len()], 0);
        for tie in order.chunk_by(|a, b| a.0 == b.0) {
            tie.iter().for_each(|&(_, at)| scores[at] = self.scores[2 * lower + tie.len() - 1]);
            lower += tie.len();
        }
        scores
    }

    /// The mean variance within the half chains, and the estimate of the whole variance.
    fn variances(&self, halves: &[f64]) -> (f64, f64) {
        let (means, variances): (Vec<f64>, Vec<f64>) = halves.chunks(self.half()).map(moments).unzip();
        let within = moments(&variances).0;
        (within, within * (1.0 - 1.0 / self.half() as f64) + moments(&means).1)
    }

    fn rhat(&self, halves: &[f64]) -> f64 {
        let (within, whole) = self.variances(halves);
        (whole / within).sqrt()
    }

    /// The mean over the half chains of the autocovariance at each lag.
    fn autocovariance(&self, halves: &[f64]) -> Vec<f64> {
        let (mut signal, mut spectrum) = (self.forward.make_input_vec(), self.forward.make_output_vec());
        let mut power = vec![Complex::ZERO; spectrum.len()];
        let scale = 1.0 / (halves.len() as f64 * signal.len() as f64);
        for half in halves.chunks(self.half()) {
            let mean = moments(half).0;
            signal.fill(0.0);
            signal.iter_mut().zip(half).for_each(|(slot, x)| *slot = x - mean);
            self.forward.process(&mut signal, &mut spectrum).expect("the plan made the buffers");
            power.iter_mut().zip(&spectrum).for_each(|(total, z)| total.re += scale * z.norm_sqr());
        }
        self.inverse
            .process(&mut power, &mut signal)
            .expect("the plan made the buffers, and a power is real");
        signal
    }

    /// By Geyer's initial monotone sequence: correlations count in pairs, while those are positive and falling.
    fn sample_size(&self, halves: &[f64]) -> f64 {
        let count = halves.len() as f64;
        if is_constant(halves) {
            return count;
        }
        let ((within, whole), covariance) = (self.variances(halves), self.autocovariance(halves));
        let correlation = |lag: usize| if lag == 0 { 1.0 } else { 1.0 - (within - covariance[lag]) / whole };
        let pair = |lag: usize| correlation(lag) + correlation(lag + 1);
        let (mut lag, mut least, mut time) = (0, f64::INFINITY, -1.0);
        while lag + 4 < self.half() && pair(lag) > 0.0 {
            least = least.min(pair(lag));
            time += 2.0 * least;
            lag += 2;
        }
        // Half of the next pair steadies the estimate for an antithetic chain.
        if pair(lag) >= 0.0 || correlation(lag) > 0.0 {
            time += correlation(lag);
        }
        count / time.max(1.0 / count.log10())
    }
}

/// How much of the energy's variance one transition explores: the estimated Bayesian fraction of missing information.
pub fn energy_fraction(energies: &[f64]) -> f64 {
    let squares: Vec<f64> = energies.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).collect();
    moments(&squares).0 / moments(energies).1
}

/// The mean and the variance.
fn moments(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    (mean, values.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / (count - 1.0))
}

fn is_constant(values: &[f64]) -> bool {
    values.iter().all(|&x| x == values[0])
}

fn sorted(values: &[f64]) -> Vec<f64> {
    let mut values = values.to_vec();
    values.sort_unstable_by(f64::total_cmp);
    values
}

fn quantile(ascending: &[f64], probability: f64) -> f64 {
    let place = probability * (ascending.len() - 1) as f64;
    let (low, high) = (ascending[place.floor() as usize], ascending[place.ceil() as usize]);
    if low == high || low.is_infinite() { low } else { low + place.fract() * (high - low) }
}
