//! The order that sorts a list.

use crate::call::Operands;

/// The `f64`s of working memory for `n` elements. It saturates.
pub(crate) fn workspace(n: usize) -> usize {
    n.saturating_mul(2)
}

/// A number that is ordered as `x` is, with the zeros equal and every NaN last.
fn rank(x: f64) -> i64 {
    let magnitude = x.abs().to_bits() as i64;
    match x {
        _ if x.is_nan() => i64::MAX,
        ..0.0 => -magnitude,
        _ => magnitude,
    }
}

/// See [`Linalg::Order`](crate::Linalg::Order).
pub(crate) fn positions(args: Operands<'_, f64>, out: &mut [f64], work: &mut [f64]) {
    let (high, low) = args.elements(0).split_at(out.len());
    let (entries, _) = bytemuck::cast_slice_mut::<f64, u64>(&mut work[..2 * out.len()]).as_chunks_mut::<2>();
    for (position, (entry, &x)) in entries.iter_mut().zip(high).enumerate() {
        let key = low.get(position).map_or_else(|| rank(x), |&low| (x as i64) << 32 | low as i64);
        *entry = [(key ^ i64::MIN) as u64, position as u64];
    }
    // No two entries are equal, so the order is the stable one, which would otherwise allocate.
    entries.sort_unstable_by_key(|&[key, position]| u128::from(key) << 64 | u128::from(position));
    out.iter_mut().zip(entries).for_each(|(to, entry)| *to = entry[1] as i64 as f64);
}
