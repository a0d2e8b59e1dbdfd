//! Einstein summation, as a chain of batched matrix products.

use std::collections::BTreeMap;

use gradlift_runtime::Result;

use super::Tensor;
use super::operand::{Domain, check_same_precision};
use crate::graph::Shape;
use crate::record::{check_size, compose, refuse};

/// The name of an axis.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    /// One of the axes that `...` stands for, counted from the last.
    Implied(std::cmp::Reverse<usize>),
    Letter(char),
}

/// A tensor with a label for each axis.
struct Factor {
    tensor: Tensor,
    labels: Vec<Label>,
}

/// NumPy's `einsum`: `einsum("ij,jk->ik", [a, b])` is a matrix product.
///
/// A letter that the result lacks is summed over, one repeated in an operand takes its diagonal, and `...` stands
/// for the axes that are not named. Without `->`, the result has the letters that occur once, in order. Of
/// several operands, the cheapest pair is contracted first.
#[track_caller]
pub fn einsum(spec: &str, operands: impl AsRef<[Tensor]>) -> Tensor {
    let operands = operands.as_ref();
    compose(|| {
        let (factors, result) = parse(spec, operands)?;
        let extents = extents(spec, &factors)?;
        let factors = factors.into_iter().map(|factor| factor.normalised(&extents));
        let mut factors = factors.collect::<Result<Vec<_>>>()?;
        while factors.len() > 1 {
            let pairs = (0..factors.len()).flat_map(|j| (0..j).map(move |i| (i, j)));
            let cost = |&(i, j): &(usize, usize)| {
                let used = |label| factors[i].has(label) || factors[j].has(label);
                extents.iter().filter(|(label, _)| used(label)).fold(1usize, |n, (_, &k)| n.saturating_mul(k))
            };
            let (i, j) = pairs.min_by_key(cost).expect("there are two factors");
            let (right, left) = (factors.remove(j), factors.remove(i));
            let needed =
                |label: &Label| result.contains(label) || factors.iter().any(|other| other.has(label));
            let contracted = contract(left, right, needed, &extents)?;
            factors.insert(i, contracted);
        }
        Ok(factors.swap_remove(0).keeping(|label| result.contains(label)).arranged(&result))
    })
}

/// The labels of one term. `implied` says how many axes a `...` stands for, given the number of letters.
fn labels(spec: &str, term: &str, implied: impl FnOnce(usize) -> usize) -> Result<Vec<Label>> {
    let (before, after) = term.split_once("...").unwrap_or((term, ""));
    if let Some(bad) = before.chars().chain(after.chars()).find(|c| !c.is_ascii_alphabetic()) {
        refuse!(Shape, "cannot read `{bad}` in the einsum \"{spec}\": axes are named by letters");
    }
    let count = if term.contains("...") { implied(before.len() + after.len()) } else { 0 };
    let middle = (0..count).rev().map(|k| Label::Implied(std::cmp::Reverse(k)));
    Ok(before.chars().map(Label::Letter).chain(middle).chain(after.chars().map(Label::Letter)).collect())
}

fn parse(spec: &str, operands: &[Tensor]) -> Result<(Vec<Factor>, Vec<Label>)> {
    let text = spec.replace(' ', "");
    let (terms, result) =
        text.split_once("->").map_or((&*text, None), |(terms, result)| (terms, Some(result)));
    let terms: Vec<&str> = terms.split(',').collect();
    if terms.len() != operands.len() {
        refuse!(Shape, "the einsum \"{spec}\" names {} operands but got {}", terms.len(), operands.len());
    }
    let mut factors = Vec::new();
    let mut counts = BTreeMap::<Label, usize>::new();
    for (term, &tensor) in terms.into_iter().zip(operands) {
        let ty = tensor.checked("einsum", Domain::Numbers)?;
        check_same_precision("multiply", &operands[0].ty()?, &ty)?;
        let labels = labels(spec, term, |letters| ty.rank().saturating_sub(letters))?;
        if labels.len() != ty.rank() {
            refuse!(Shape, "\"{term}\" in the einsum \"{spec}\" does not name the axes of {ty}");
        }
        labels.iter().for_each(|&label| *counts.entry(label).or_default() += 1);
        factors.push(Factor { tensor, labels });
    }
    let is_implied = |label: &Label| matches!(label, Label::Implied(_));
    let result = match result {
        Some(term) => labels(spec, term, |_| counts.keys().filter(|label| is_implied(label)).count())?,
        None => counts.keys().copied().filter(|label| is_implied(label) || counts[label] == 1).collect(),
    };
    if result.iter().any(|label| counts.remove(label).is_none()) {
        refuse!(
            Shape,
            "each axis of the result of the einsum \"{spec}\" must be an operand's, and named once"
        );
    }
    Ok((factors, result))
}

/// The extent of each label, to which an extent of 1 broadcasts.
fn extents(spec: &str, factors: &[Factor]) -> Result<BTreeMap<Label, usize>> {
    let mut extents = BTreeMap::new();
    for factor in factors {
        let ty = factor.tensor.ty()?;
        for (axis, (&label, &extent)) in factor.labels.iter().zip(&ty.shape).enumerate() {
            let known = extents.entry(label).or_insert(extent);
            if *known == 1 {
                *known = extent;
            } else if extent != 1 && extent != *known {
                refuse!(Shape, "axis {axis} of {ty} should have the extent {known} in the einsum \"{spec}\"");
            }
        }
    }
    Ok(extents)
}

impl Factor {
    fn has(&self, label: &Label) -> bool {
        self.labels.contains(label)
    }

    /// The factor at its labels' extents, with each label once.
    fn normalised(self, extents: &BTreeMap<Label, usize>) -> Result<Factor> {
        let Factor { tensor, mut labels } = self;
        let mut tensor = tensor.broadcast_to(labels.iter().map(|label| extents[label]).collect::<Vec<_>>());
        let repeat = |labels: &[Label]| {
            (0..labels.len()).find_map(|j| Some((labels[..j].iter().position(|&l| l == labels[j])?, j)))
        };
        while let Some((i, j)) = repeat(&labels) {
            let order: Shape = (0..labels.len()).filter(|&k| k != i && k != j).chain([i, j]).collect();
            tensor = tensor.permuted(&order).diagonals()?;
            labels = order[..order.len() - 1].iter().map(|&k| labels[k]).collect();
        }
        Ok(Factor { tensor, labels })
    }

    /// The sum over the labels that are not `needed`.
    fn keeping(mut self, needed: impl Fn(&Label) -> bool) -> Factor {
        let summed: Vec<usize> = (0..self.labels.len()).filter(|&k| !needed(&self.labels[k])).collect();
        self.labels.retain(needed);
        Factor { tensor: self.tensor.sum_axis(summed), labels: self.labels }
    }

    /// The tensor with its axes in the order of `labels`.
    fn arranged(&self, labels: &[Label]) -> Tensor {
        let axis = |label| self.labels.iter().position(|own| own == label).expect("the factor has the label");
        self.tensor.permuted(&labels.iter().map(axis).collect::<Shape>())
    }
}

fn contract(
    left: Factor,
    right: Factor,
    needed: impl Fn(&Label) -> bool,
    extents: &BTreeMap<Label, usize>,
) -> Result<Factor> {
    let left = left.keeping(|label| needed(label) || right.has(label));
    let right = right.keeping(|label| needed(label) || left.has(label));
    let (shared, rows): (Vec<Label>, Vec<Label>) = left.labels.iter().partition(|label| right.has(label));
    let (batch, inner): (Vec<Label>, Vec<Label>) = shared.iter().partition(|label| needed(label));
    let columns: Vec<Label> = right.labels.iter().copied().filter(|label| !left.has(label)).collect();

    let shape = |labels: &[Label]| labels.iter().map(|label| extents[label]).collect::<Shape>();
    let matrices = |factor: &Factor, rows: &[Label], columns: &[Label]| {
        let mut grouped = shape(&batch);
        grouped.extend([rows, columns].map(|labels| shape(labels).iter().product()));
        factor.arranged(&[&batch, rows, columns].concat()).reshaped(&grouped)
    };
    let labels = [&batch[..], &rows, &columns].concat();
    check_size(&shape(&labels), 1)?;
    let (a, b) = (matrices(&left, &rows, &inner), matrices(&right, &inner, &columns));
    let product = if inner.is_empty() { a * b } else { a.matmul(b) };
    Ok(Factor { tensor: product.reshaped(&shape(&labels)), labels })
}
