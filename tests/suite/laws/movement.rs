//! Laws 4 and 5: the pullbacks of sums and of movements, element for element.

use gradlift::prelude::*;

use super::assert_pairs;
use super::chance::Chance;

/// Runs `law` on a random tensor and a generator, for many seeds.
fn for_random_tensors(
    label: &str,
    tolerance: f64,
    law: impl Fn(Tensor, &mut Chance) -> Vec<(Tensor, Tensor)>,
) {
    for seed in 0..25 {
        assert_pairs(&format!("{label}, seed {seed}"), tolerance, || {
            let mut chance = Chance(seed);
            let shape = chance.shape();
            law(chance.tensor(&shape), &mut chance)
        });
    }
}

/// A random cotangent of `f(x)`, and its pullback.
fn pulled(f: impl FnOnce(Tensor) -> Tensor, x: Tensor, chance: &mut Chance) -> (Tensor, Tensor) {
    let (y, pullback) = vjp(f, x);
    let cotangent = chance.tensor(&y.shape());
    (cotangent, pullback(cotangent))
}

#[test]
fn law_4_sums_and_broadcasts_pull_back_to_each_other() {
    for_random_tensors("sum", 1e-13, |x, chance| {
        let axes: Vec<usize> = (0..x.rank()).filter(|_| chance.below(2) == 0).collect();
        let narrow = x.sum_keepdims(axes.clone());
        let (kept, from_kept) = pulled(|x| x.sum_keepdims(axes.clone()), x, chance);
        let (dropped, from_dropped) = pulled(|x| x.sum_axis(axes.clone()), x, chance);
        let (wide, from_wide) = pulled(|y| y.broadcast_to([&[2], &x.shape()[..]].concat()), narrow, chance);
        vec![
            (from_kept, kept.broadcast_to(x.shape())),
            (from_dropped, dropped.reshape(narrow.shape()).broadcast_to(x.shape())),
            (from_wide, wide.sum_axis(0).sum_keepdims(axes)),
        ]
    });
}

#[test]
fn law_5_permutations_and_reshapes_pull_back_to_their_inverses() {
    for_random_tensors("permute", 0.0, |x, chance| {
        let order = chance.permutation(x.rank());
        let inverse: Vec<usize> =
            (0..x.rank()).map(|axis| order.iter().position(|&k| k == axis).unwrap()).collect();
        let (permuted, from_permuted) = pulled(|x| x.permute(order), x, chance);
        let (reshaped, from_reshaped) = pulled(|x| x.reshape(permuted.shape()), x, chance);
        vec![(from_permuted, permuted.permute(inverse)), (from_reshaped, reshaped.reshape(x.shape()))]
    });
}

#[test]
fn law_5_a_slice_pulls_back_to_a_pad_and_a_concat_to_a_split() {
    for_random_tensors("slice", 0.0, |x, chance| {
        let margins = |&extent: &usize| {
            let before = chance.below(extent / 2 + 1);
            [before, chance.below((extent - before) / 2 + 1)]
        };
        let widths: Vec<[usize; 2]> = x.shape().iter().map(margins).collect();
        let ranges = widths
            .iter()
            .zip(x.shape())
            .map(|([before, after], extent)| Index::from(*before..extent - after));
        let (sliced, from_sliced) = pulled(|x| x.at(ranges.collect::<Vec<_>>()), x, chance);

        let axis = chance.below(x.rank());
        let (y, pullback) = vjp(|parts: Vec<Tensor>| concat(parts, axis), vec![x, concat([x, x], axis)]);
        let joined = chance.tensor(&y.shape());
        let pieces = joined.split([x.dim(axis), 2 * x.dim(axis)], axis);
        pullback(joined).into_iter().zip(pieces).chain([(from_sliced, sliced.pad(widths))]).collect()
    });
}

#[test]
fn law_5_a_gather_pulls_back_to_a_scatter_add() {
    for_random_tensors("gather", 1e-14, |x, chance| {
        let count = if x.dim(0) == 0 { 0 } else { chance.below(9) };
        let indices: Vec<i64> =
            (0..count).map(|_| chance.below(2 * x.dim(0)) as i64 - x.dim(0) as i64).collect();
        let (rows, from_rows) = pulled(|x| x.at(parameter(indices.clone())), x, chance);
        let one_by_one = indices
            .iter()
            .zip(0..)
            .fold(x.zeros_like(), |sum, (&at, k)| sum.set(at, sum.at(at) + rows.at(k)));
        vec![(from_rows, x.zeros_like().scatter_add(parameter(indices), rows)), (from_rows, one_by_one)]
    });
}
