//! The ops that make an element of many: reductions, products and routines.

use gradlift_runtime::linalg::{Convolution, Unknown};

use super::Operation;
use super::fact::{Fact, Mixture};
use super::facts::{Facts, room};
use super::movement::around;
use super::sets::Sets;
use crate::graph::{Axes, Binary, Elem, Linalg, Reduction, Shape};
use crate::interpret::{positions, strides};

pub(super) fn reduce(
    sets: &mut Sets,
    operation: Operation<'_>,
    reduction: Reduction,
    axes: Axes,
    x: &Facts,
) -> Facts {
    let (elem, len, shape) = (operation.ty.elem, operation.ty.count(), &operation.operand(0).shape);
    match x.only() {
        _ if x.len() == 0 => return Facts::uniform(len, Fact::Known(0)),
        Some(fact @ Fact::Known(_)) if reduction != Reduction::Sum => {
            return Facts::uniform(len, fact.clone());
        }
        Some(fact) => return Facts::uniform(len, sets.mix(elem, [fact])),
        None => {}
    }
    let op = match reduction {
        Reduction::Sum => Binary::Add,
        Reduction::Max if elem == Elem::Bool => Binary::Or,
        Reduction::Min if elem == Elem::Bool => Binary::And,
        Reduction::Max => Binary::Max,
        Reduction::Min => Binary::Min,
    };
    let (dense, is_linear) = (strides(shape), x.is_linear());
    let group: Shape = (0..shape.len()).map(|k| if axes.contains(k) { shape[k] } else { 1 }).collect();
    let total = |start: usize| {
        let terms = positions(start, &group, &dense).map(|position| x.at(position));
        match is_linear {
            true => sets.mix(elem, terms),
            false => terms.skip(1).fold(x.at(start).clone(), |total, term| sets.fold(op, elem, &total, term)),
        }
    };
    Facts::collect(len, positions(0, &operation.ty.shape, &dense).map(total))
}

pub(super) fn cumsum(sets: &mut Sets, operation: Operation<'_>, axis: usize, x: &Facts) -> Facts {
    if let Some(Fact::Unknown) = x.only() {
        return x.clone();
    }
    let ([_, extent, inner], elem) = (around(&operation.ty.shape, axis), operation.ty.elem);
    let mut totals = room(x.len());
    for (k, term) in x.iter().enumerate() {
        let is_first = (k / inner).is_multiple_of(extent);
        totals.push(if is_first {
            term.clone()
        } else {
            sets.fold(Binary::Add, elem, &totals[k - inner], term)
        });
    }
    totals.into()
}

/// A row of the left factor of a product, or a column of the right one.
struct Line {
    start: usize,
    step: usize,
    /// The places that do not vanish, unless that is all of them.
    present: Option<Vec<usize>>,
    /// Any combination of its elements.
    mixed: Fact,
}

impl Line {
    fn new(sets: &mut Sets, elem: Elem, x: &Facts, [start, len, step]: [usize; 3]) -> Line {
        if let Some(fact) = x.only() {
            return Line {
                start,
                step,
                present: fact.vanishes(elem).then(Vec::new),
                mixed: sets.mix(elem, [fact]),
            };
        }
        let at = |k: usize| x.at(start + k * step);
        let present: Vec<usize> = (0..len).filter(|&k| !at(k).vanishes(elem)).collect();
        let mixed = sets.mix(elem, present.iter().map(|&k| at(k)));
        Line { start, step, present: (present.len() < len).then_some(present), mixed }
    }
}

/// Adds `a * b` to a sum.
fn add_product(sum: &mut Mixture, elem: Elem, a: &Fact, b: &Fact) {
    if !a.vanishes(elem) && !b.vanishes(elem) {
        sum.add(a);
        sum.add(b);
    }
}

/// It costs the terms that a sparse factor has, and one union for each line that a full one meets.
pub(super) fn matmul(sets: &mut Sets, operation: Operation<'_>, [a, b]: [&Facts; 2]) -> Facts {
    let (elem, len, shape) = (operation.ty.elem, operation.ty.count(), &operation.ty.shape);
    let (m, n) = (shape[shape.len() - 2], shape[shape.len() - 1]);
    let depth = operation.operand(0).shape[shape.len() - 1];
    if depth == 0 {
        return Facts::uniform(len, Fact::Zero);
    }
    if let Some((a, b)) = a.only().zip(b.only()) {
        let mut sum = Mixture::new(elem);
        add_product(&mut sum, elem, a, b);
        return Facts::uniform(len, sum.finish(sets));
    }
    let mut products = room(len);
    for problem in 0..len / (m * n) {
        let rows: Vec<Line> =
            (0..m).map(|i| Line::new(sets, elem, a, [(problem * m + i) * depth, depth, 1])).collect();
        let columns: Vec<Line> =
            (0..n).map(|j| Line::new(sets, elem, b, [problem * depth * n + j, depth, n])).collect();
        for (row, column) in rows.iter().flat_map(|row| columns.iter().map(move |column| (row, column))) {
            let mut sum = Mixture::new(elem);
            let is_plain = |line: &Line| line.present.is_none() && !line.mixed.is_linear();
            let shorter =
                [row, column].into_iter().filter_map(|line| line.present.as_ref()).min_by_key(|p| p.len());
            match shorter.filter(|_| !is_plain(row) && !is_plain(column)) {
                None => add_product(&mut sum, elem, &row.mixed, &column.mixed),
                Some(places) => places.iter().for_each(|k| {
                    let terms = (a.at(row.start + k * row.step), b.at(column.start + k * column.step));
                    add_product(&mut sum, elem, terms.0, terms.1);
                }),
            }
            products.push(sum.finish(sets));
        }
    }
    products.into()
}

/// A matrix that is factorised counts as full.
pub(super) fn routine(sets: &mut Sets, operation: Operation<'_>, kind: Linalg, args: &[Facts]) -> Facts {
    let (elem, len, shape) = (operation.ty.elem, operation.ty.count(), &operation.ty.shape);
    if !args.iter().any(Facts::is_linear) {
        return Facts::uniform(len, Fact::Unknown);
    }
    let (m, n) = (shape[shape.len() - 2], shape[shape.len() - 1]);
    let (problems, last) = (len / (m * n), &args[args.len() - 1]);
    let mut results = room(len);
    match kind {
        Linalg::Convolve(form) => return convolve(sets, operation, form, [&args[0], &args[1]]),
        Linalg::Solve { .. }
        | Linalg::SolveBanded { .. }
        | Linalg::Lstsq { .. }
        | Linalg::SparseSolve { .. } => {
            let given = last.len() / problems / n;
            for problem in 0..problems {
                let column =
                    |j: usize| sets.mix(elem, (0..given).map(|i| last.at((problem * given + i) * n + j)));
                let row: Vec<Fact> = (0..n).map(column).collect();
                (0..m).for_each(|_| results.extend_from_slice(&row));
            }
        }
        Linalg::SolveTriangular { lower, transposed } => {
            results.extend(last.iter().map(|fact| sets.mix(elem, [fact])));
            for (problem, i, j) in
                (0..len).map(|k| (k / (m * n), k / n % m, k % n)).filter(|place| place.1 > 0)
            {
                let rows = if lower != transposed { [i, i - 1] } else { [m - 1 - i, m - i] };
                let [own, before] = rows.map(|row| (problem * m + row) * n + j);
                results[own] = sets.mix(elem, [&results[own], &results[before]]);
            }
        }
        Linalg::Lu
        | Linalg::Det
        | Linalg::LogDet
        | Linalg::Cofactor
        | Linalg::Cholesky
        | Linalg::CholeskyTangent { .. }
        | Linalg::Eigh
        | Linalg::Svd
        | Linalg::Qr
        | Linalg::Complex(_)
        | Linalg::Order
        | Linalg::Fourier(_)
        | Linalg::Orthogonal { .. }
        | Linalg::Print(_) => {
            for problem in 0..problems {
                let own = args.iter().flat_map(|arg| {
                    let len = arg.len() / problems;
                    (problem * len..(problem + 1) * len).map(|position| arg.at(position))
                });
                results.resize((problem + 1) * m * n, sets.mix(elem, own));
            }
        }
    }
    results.into()
}

/// Goes over the terms of the sum that [`Unknown`] defines, and adds each to the element that it is the slope of.
fn convolve(sets: &mut Sets, operation: Operation<'_>, form: Convolution, args: [&Facts; 2]) -> Facts {
    let (elem, len) = (operation.ty.elem, operation.ty.count());
    let types = [operation.operand(0), operation.operand(1), operation.ty];
    // Which of the operands and the result are the image, the filter and the output.
    let roles = match form.unknown {
        Unknown::Output => [0, 1, 2],
        Unknown::Image => [2, 1, 0],
        Unknown::Filter => [0, 2, 1],
    };
    let shapes = roles.map(|role| *types[role].shape.last_chunk::<4>().expect("images have four axes"));
    let [[_, height, width, channels], [tall, wide, _, outputs], [images, down, across, _]] = shapes;
    let problems = len / operation.ty.shape.iter().rev().take(4).product::<usize>();
    let (stride, [top, left]) = (form.stride as usize, form.padding.map(|zeros| zeros as usize));

    gradlift_runtime::headroom::ensure(len.saturating_mul(2 * size_of::<Mixture>()));
    let mut sums: Vec<Mixture> = (0..len).map(|_| Mixture::new(elem)).collect();
    for place in 0..problems * images * down * across {
        let (image, i, j) = (place / (down * across), place / across % down, place % across);
        for tap in 0..tall * wide {
            let y = (i * stride + tap / wide).checked_sub(top).filter(|&y| y < height);
            let x = (j * stride + tap % wide).checked_sub(left).filter(|&x| x < width);
            let Some((y, x)) = y.zip(x) else { continue };
            let (pixel, tap) = ((image * height + y) * width + x, image / images * tall * wide + tap);
            for (k, o) in (0..channels * outputs).map(|pair| (pair / outputs, pair % outputs)) {
                let mut at = [0; 3];
                at[roles[0]] = pixel * channels + k;
                at[roles[1]] = (tap * channels + k) * outputs + o;
                at[roles[2]] = place * outputs + o;
                add_product(&mut sums[at[2]], elem, args[0].at(at[0]), args[1].at(at[1]));
            }
        }
    }
    Facts::collect(len, sums.into_iter().map(|sum| sum.finish(sets)))
}
