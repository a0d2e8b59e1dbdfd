//! Timing in bursts, as `peers/peers.py` does.

use std::time::Instant;

use gradlift::Result;

/// Seconds per call.
#[derive(Clone, Copy)]
pub struct Timing {
    pub median: f64,
    pub least: f64,
}

/// Times `call` in at least seven bursts of 5 ms or more, for `seconds` in all. With no seconds, it calls once.
pub fn sample(seconds: f64, mut call: impl FnMut() -> Result<()>) -> Result<Timing> {
    let mut burst = |calls: u32| -> Result<f64> {
        let start = Instant::now();
        for _ in 0..calls {
            call()?;
        }
        Ok(start.elapsed().as_secs_f64())
    };
    if seconds == 0.0 {
        return burst(1).map(|once| Timing { median: once, least: once });
    }
    let mut calls = 1;
    while burst(calls)? < 0.005 {
        calls *= 2;
    }
    let (start, mut samples) = (Instant::now(), Vec::new());
    while samples.len() < 7 || start.elapsed().as_secs_f64() < seconds {
        samples.push(burst(calls)? / f64::from(calls));
    }
    samples.sort_by(f64::total_cmp);
    Ok(Timing { median: samples[samples.len() / 2], least: samples[0] })
}
