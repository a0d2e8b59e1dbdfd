use gradlift_math::Isa;

use super::*;
use crate::real::noise;

/// A matrix with NaN around and between its elements, so that a stray read or write shows.
struct Stored<T> {
    memory: Vec<T>,
    first: usize,
    strides: [isize; 2],
}

impl<T: Real> Stored<T> {
    /// `layout` is by rows, by columns, by rows with gaps, backwards with gaps, or one row repeated.
    fn new(rows: usize, columns: usize, layout: usize, margin: usize, values: &[f64]) -> Self {
        let (m, n) = (rows as isize, columns as isize);
        let strides = [[n, 1], [1, m], [n + 3, 1], [-2 * n - 1, -2], [0, 1]][layout];
        let span = rows * strides[0].unsigned_abs() + columns * strides[1].unsigned_abs();
        let first = margin + if strides[0] < 0 { span } else { 0 };
        let mut stored = Self { memory: vec![T::narrow(f64::NAN); span + 2 * margin + 1], first, strides };
        for (e, &x) in values.iter().enumerate() {
            let place = stored.place(e / columns, e % columns);
            stored.memory[place] = T::narrow(x);
        }
        stored
    }

    fn place(&self, i: usize, j: usize) -> usize {
        self.first.wrapping_add_signed(i as isize * self.strides[0] + j as isize * self.strides[1])
    }

    fn get(&self, i: usize, j: usize) -> f64 {
        self.memory[self.place(i, j)].widen()
    }

    fn pointer(&mut self) -> *mut u8 {
        self.memory.as_mut_ptr().wrapping_add(self.first).cast()
    }
}

/// Checks a product against plain loops, to `ulps` of the sum of its terms' magnitudes, and checks that other
/// thread counts and alignments give the same bits.
fn check<T: Real>(
    [m, n, k]: [usize; 3],
    layouts: [usize; 3],
    add: bool,
    ulps: f64,
    fill: fn(usize, u64) -> Vec<f64>,
) {
    let single = usize::from(size_of::<T>() == 4);
    let epsilon = [f64::EPSILON, f32::EPSILON.into()][single];
    let (a_values, b_values) = (fill(m * k, 1), fill(k * n, 2));
    let c_values = if add { fill(m * n, 3) } else { vec![f64::NAN; m * n] };
    let operands = |margin| {
        let a = Stored::<T>::new(m, k, layouts[0], margin, &a_values);
        let b = Stored::<T>::new(k, n, layouts[1], margin, &b_values);
        (a, b, Stored::<T>::new(m, n, layouts[2], margin, &c_values))
    };
    let (a, b, c) = operands(0);
    let exact = |e: usize| {
        let terms = (0..k).map(|l| a.get(e / n, l) * b.get(l, e % n)).chain(add.then(|| c.get(e / n, e % n)));
        terms.fold((0.0, 0.0), |(sum, scale), x| (sum + x, scale + x.abs()))
    };
    let want: Vec<(f64, f64)> = (0..m * n).map(exact).collect();
    let case = format!("{m}x{k}x{n} {layouts:?} single {single} add {add}");
    // The last block of a band takes the slot of a longer one.
    let sizes = [[m, k, n], [m + 64, k, n], [m, k + 64, n], [m, k, n + 64]];
    let sizes = &sizes[..if m * k * n == 0 { 1 } else { 4 }];
    let slots =
        sizes.iter().map(|&sizes| product_slot(single == 1, sizes, [a.strides, b.strides, c.strides]));
    let slots = std::collections::BTreeSet::from_iter(slots.chain([0]));
    for routine in Isa::available().flat_map(|isa| slots.iter().map(move |&slot| product_kernel(isa, slot))) {
        let [one, two, many] = [1, 2, 5].map(|threads| {
            let (mut a, mut b, mut c) = operands(24 + threads);
            let (a_strides, b_strides, c_strides, accumulate) = (a.strides, b.strides, c.strides, add.into());
            let (a, b, out) = (a.pointer(), b.pointer(), c.pointer());
            let call = Product {
                single,
                accumulate,
                threads,
                m,
                n,
                k,
                a,
                a_strides,
                b,
                b_strides,
                c: out,
                c_strides,
            };
            // SAFETY: each matrix lies within its own memory, and the slot is this product's.
            unsafe { routine(&call) };
            assert_eq!(c.memory.iter().filter(|x| !x.widen().is_nan()).count(), m * n, "{case}");
            (0..m * n).map(|e| c.get(e / n, e % n).to_bits()).collect::<Vec<_>>()
        });
        assert!(one == two && one == many, "{case}");
        for (got, (want, scale)) in one.into_iter().map(f64::from_bits).zip(&want) {
            assert!((got - want).abs() <= ulps * epsilon * scale, "{case}: {got} is not {want}");
        }
    }
}

fn check_both(sizes: [usize; 3], layouts: [usize; 3], add: bool) {
    check::<f32>(sizes, layouts, add, 8.0, noise);
    check::<f64>(sizes, layouts, add, 8.0, noise);
}

#[test]
fn every_edge_and_layout_matches_plain_loops() {
    let sizes = [0, 1, 1, 1, 2, 3, 4, 5, 7, 8, 9, 12, 13, 16, 17, 20, 25, 31, 33, 47, 54, 64, 70];
    for draw in noise(7 * 3000, 4).chunks(7) {
        let pick = |i: usize, count: usize| ((draw[i] + 1.0) / 2.0 * count as f64) as usize;
        let layouts = [pick(3, 7) % 5, pick(4, 7) % 5, pick(5, 5) % 4];
        check_both([0, 1, 2].map(|i| sizes[pick(i, sizes.len())]), layouts, draw[6] > 0.0);
    }
}

#[test]
fn blocked_packed_and_threaded_products_match_plain_loops() {
    let matrices = [[101, 261, 263], [50, 66, 2100], [3, 3, 5000], [700, 9, 300], [30, 1300, 2]];
    let vectors = [[1, 701, 1100], [701, 1, 2100], [1, 4200, 160], [2, 1, 4099]];
    for (case, sizes) in matrices.into_iter().chain(vectors).enumerate() {
        for layout in 0..4 {
            check_both(sizes, [layout % 2, layout / 2, (case + layout) % 3], (case + layout / 2) % 2 == 1);
        }
    }
}

#[test]
fn many_short_rows_match_plain_loops_at_every_length() {
    (1..=66).for_each(|k| check_both([32 + k % 11, 1, k], [2 * (k % 2), 0, k % 3], k % 5 < 2));
}

/// Equal terms make rounding errors add up: summed in order, these would be wrong by thousands of ULP.
#[test]
fn the_error_of_a_single_precision_sum_does_not_grow_with_its_length() {
    for (m, n) in [(1, 1), (5, 1), (1, 9), (3, 4)] {
        for layouts in [[0, 0, 0], [1, 1, 0]] {
            check::<f32>([m, n, 200_000], layouts, false, 16.0, |count, _| vec![0.1; count]);
        }
    }
}
