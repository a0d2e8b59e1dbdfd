//! Comparing two times on a machine whose speed comes and goes.

const TURNS: usize = 15;

/// Each turn times both sides, one straight after the other. This is the turn whose ratio is the median.
pub fn median_turn<E>(mut turn: impl FnMut() -> Result<[f64; 2], E>) -> Result<[f64; 2], E> {
    let mut turns = (0..TURNS).map(|_| turn()).collect::<Result<Vec<_>, E>>()?;
    turns.sort_by(|a, b| (a[0] / a[1]).total_cmp(&(b[0] / b[1])));
    Ok(turns[TURNS / 2])
}
