use gradlift_math::Isa;

use super::{Convolution, Unknown};
use crate::real::{Real, noise};
use crate::{Layout, Linalg, Plan, Word, entry_point};

/// `[images, height, width, channels, rows, columns, outputs, stride]`
type Sizes = [usize; 8];

/// The result through the entry point that kernels use, with NaN in all the memory that it may write.
fn call<T: Real>(
    isa: Isa,
    threads: usize,
    kind: Linalg,
    operands: [(&[f64], [usize; 4]); 2],
    len: usize,
) -> Vec<f64> {
    let layouts = operands.iter().map(|operand| Layout { shape: operand.1.into(), stride: 0 }).collect();
    let plan = Plan { kind, single: size_of::<T>() == 4, batch: 1, operands: layouts };
    let data = operands.map(|operand| Vec::from_iter(operand.0.iter().map(|&x| T::narrow(x))));
    let (mut out, mut work) = (vec![T::narrow(f64::NAN); len], vec![f64::NAN; plan.workspace() / 8]);
    let word = |word| match word {
        Word::Number(number) => number,
        Word::Threads => threads,
        Word::Operand(number) => data[number].as_ptr() as usize,
        Word::Result => out.as_mut_ptr() as usize,
        Word::Workspace => work.as_mut_ptr() as usize,
    };
    let record: Vec<usize> = plan.record().into_iter().map(word).collect();
    // SAFETY: each address is that of a vector of the plan's size.
    unsafe { entry_point(isa)(record.as_ptr()) };
    out.into_iter().map(T::widen).collect()
}

/// A sum with Kahan's compensation, and that of its terms' magnitudes.
#[derive(Clone, Default)]
struct Sum {
    total: f64,
    excess: f64,
    scale: f64,
    terms: f64,
}

impl Sum {
    fn add(&mut self, term: f64) {
        let corrected = term - self.excess;
        let total = self.total + corrected;
        let excess = (total - self.total) - corrected;
        *self = Sum { total, excess, scale: self.scale + term.abs(), terms: self.terms + 1.0 };
    }
}

/// Checks all three unknowns against the defining sum, in `f32` to `ulps` of the terms' magnitudes, and in `f64`
/// to the bound of a sum in any order.
fn check(sizes: Sizes, padding: [usize; 2], ulps: f64, fill: fn(usize, u64) -> Vec<f64>) {
    let [n, height, width, channels, rows, columns, outputs, stride] = sizes;
    let places = |extent: usize, cells: usize, zeros: usize| {
        (extent + 2 * zeros + 1).saturating_sub(cells).div_ceil(stride)
    };
    let (down, across) = (places(height, rows, padding[0]), places(width, columns, padding[1]));
    let shapes =
        [[n, down, across, outputs], [n, height, width, channels], [rows, columns, channels, outputs]];
    let values = [0, 1, 2].map(|k| {
        Vec::from_iter(fill(shapes[k].iter().product(), k as u64).iter().map(|&x| f64::from(x as f32)))
    });
    let mut want = values.each_ref().map(|values| vec![Sum::default(); values.len()]);
    for (pixel, cell) in
        (0..n * down * across).flat_map(|pixel| (0..rows * columns).map(move |cell| (pixel, cell)))
    {
        let y = (pixel / across % down * stride + cell / columns).wrapping_sub(padding[0]);
        let x = (pixel % across * stride + cell % columns).wrapping_sub(padding[1]);
        for (k, o) in
            (0..channels).flat_map(|k| (0..outputs).map(move |o| (k, o))).filter(|_| y < height && x < width)
        {
            let image = ((pixel / across / down * height + y) * width + x) * channels + k;
            let at = [pixel * outputs + o, image, (cell * channels + k) * outputs + o];
            for (unknown, [a, b]) in [[1, 2], [0, 2], [0, 1]].into_iter().enumerate() {
                want[unknown][at[unknown]].add(values[a][at[a]] * values[b][at[b]]);
            }
        }
    }
    for (k, (unknown, args)) in
        [(Unknown::Output, [1, 2]), (Unknown::Image, [0, 2]), (Unknown::Filter, [1, 0])]
            .into_iter()
            .enumerate()
    {
        let extents = [0, 1].map(|axis| shapes[k][axis + usize::from(k < 2)] as u32);
        let kind = Linalg::Convolve(Convolution {
            unknown,
            stride: stride as u32,
            padding: padding.map(|n| n as u32),
            extents,
        });
        let operands = args.map(|arg| (&values[arg][..], shapes[arg]));
        for isa in Isa::available() {
            for (call, single) in [(call::<f32> as fn(_, _, _, _, _) -> _, true), (call::<f64>, false)] {
                let [one, many] = [1, 3].map(|threads| call(isa, threads, kind, operands, want[k].len()));
                assert_eq!(one, many, "{unknown:?} of {sizes:?}");
                for (got, Sum { total: want, scale, terms, .. }) in one.into_iter().zip(&want[k]) {
                    let bound = if single { ulps * f64::from(f32::EPSILON) } else { terms * f64::EPSILON };
                    assert!(
                        (got - want).abs() <= bound * scale,
                        "{unknown:?} of {sizes:?}: {got} is not {want}"
                    );
                }
            }
        }
    }
}

#[test]
fn every_edge_layout_and_stride_matches_the_defining_sum() {
    let extents = [0, 1, 1, 2, 3, 5, 8, 9, 13, 20];
    let channels = [0, 1, 1, 1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 16, 19, 24];
    for draw in noise(10 * 1500, 1).chunks(10) {
        let pick = |i: usize, from: &[usize]| from[((draw[i] + 1.0) / 2.0 * from.len() as f64) as usize];
        let [rows, columns, stride] = [4, 5, 7].map(|i| pick(i, &[1, 1, 2, 3, 3, 5]));
        let sizes = [
            pick(0, &[1, 2, 3]),
            pick(1, &extents),
            pick(2, &extents),
            pick(3, &channels),
            rows,
            columns,
            pick(6, &channels),
            stride,
        ];
        check(sizes, [pick(8, &[0, rows / 2, rows]), pick(9, &[0, columns / 2, columns])], 8.0, noise);
    }
}

#[test]
fn blocked_and_threaded_convolutions_match_the_defining_sum() {
    let few = [[2, 150, 700, 1, 7, 5, 1, 1], [1, 1, 40_001, 2, 1, 31, 3, 2], [1, 90, 77, 20, 5, 5, 2, 1]];
    let many = [[150, 8, 8, 3, 3, 3, 17, 1], [3, 41, 37, 40, 3, 3, 24, 2], [1, 6, 6, 128, 3, 3, 130, 1]];
    few.into_iter().chain(many).for_each(|sizes| check(sizes, [sizes[4] / 2, sizes[5] / 2], 8.0, noise));
}

/// Equal terms make rounding errors add up: summed in order, these would be wrong by thousands of ULP.
#[test]
fn the_error_of_a_single_precision_sum_does_not_grow_with_its_length() {
    for sizes in [[1, 500, 500, 1, 2, 2, 1, 1], [50, 60, 60, 1, 1, 1, 8, 1]] {
        check(sizes, [0, 0], 16.0, |count, _| vec![0.1; count]);
    }
}

#[test]
fn nor_does_it_grow_with_a_filter_as_large_as_the_image() {
    check([1, 300, 301, 1, 300, 300, 2, 1], [0, 0], 16.0, |count, _| vec![0.1; count]);
}
