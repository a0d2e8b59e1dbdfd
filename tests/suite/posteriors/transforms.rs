//! Constraints hold, and their log Jacobians are those of the maps.

use gradlift::prelude::*;
use gradlift::stats::{Model, dimension};
use gradlift::{ErrorKind, apply};

use crate::backends::{assert_close, both, error_of, eval};

/// Declares parameters, and gives as many of their elements as determine the rest.
type Declare = fn(&mut Model) -> Tensor;

fn point(dim: usize, scale: f64) -> Tensor {
    scale * parameter(Vec::from_iter((0..dim).map(|at| (1.0 + 2.3 * at as f64).sin())))
}

fn below_diagonal(factors: Tensor) -> Tensor {
    concat(Vec::from_iter((0..factors.dim(-1)).map(|row| factors.at((.., row, ..row)).flatten())), 0)
}

const CONSTRAINTS: &[(usize, Declare)] = &[
    (6, |m| m.real("x", [2, 3])),
    (3, |m| m.above("x", 3, -2.5)),
    (1, |m| m.below("x", (), 4)),
    (4, |m| m.between("x", [2, 2], [-1.0, 2.0], 7)),
    (4, |m| {
        let infinity = f64::INFINITY;
        m.between(
            "x",
            4,
            parameter([-infinity, -infinity, 1.0, 1.0]),
            parameter([infinity, 3.0, infinity, 3.0]),
        )
    }),
    (3, |m| {
        let a = m.between("a", (), 0, 1);
        let b = m.between("b", (), a.square(), 2 - a);
        stack([a, b, m.above("c", (), a * b)], 0)
    }),
    (1, |m| m.ordered("x", 1)),
    (10, |m| m.ordered("x", [2, 5])),
    (4, |m| m.positive_ordered("x", 4)),
    (1, |m| m.simplex("x", 2).at(..1)),
    (18, |m| m.simplex("x", [3, 7]).at((.., ..6))),
    (1, |m| below_diagonal(m.cholesky_factor_corr("x", [1, 2]))),
    (20, |m| below_diagonal(m.cholesky_factor_corr("x", [2, 5]))),
];

#[test]
fn each_log_jacobian_is_that_of_its_map() {
    for &(dim, declare) in CONSTRAINTS {
        assert_eq!(dimension(|m| _ = declare(m)).unwrap(), dim);
        both(|options| {
            let sides = eval(options, || {
                let mut model = Model::at(point(dim, 1.5));
                let _ = declare(&mut model);
                let map = |free| declare(&mut Model::at(free)).flatten();
                (model.log_density(), apply::jacfwd(map, point(dim, 1.5)).logdet())
            })?;
            assert_close(&sides[0].to_vec(), &sides[1].to_vec(), 1e-11);
            Ok(())
        });
    }
}

#[test]
fn values_keep_their_constraints_and_slopes_stay_finite_far_out() {
    for scale in [1.0, 30.0, 300.0] {
        both(|options| {
            let facts = eval(options, || {
                let model = |free| {
                    let mut m = Model::at(free);
                    let (inside, rising) = (m.between("a", 3, -1, 2), m.positive_ordered("b", 3));
                    let (shares, factor) = (m.simplex("c", 4), m.cholesky_factor_corr("d", 4));
                    let facts = [
                        (inside.ge(-1) & inside.le(2)).all(),
                        rising.at(0).gt(0) & rising.at(1..).ge(rising.at(..2)).all(),
                        shares.ge(0).all() & (shares.sum() - 1).abs().lt(1e-13),
                        (factor.square().sum_axis(1) - 1).abs().lt(1e-13).all(),
                        factor.eq(factor.tril()).all() & factor.diag().ge(0).all(),
                    ];
                    (m.log_density(), stack(facts, 0))
                };
                let ((density, facts), slopes) = apply::value_and_grad(model, point(15, scale));
                (facts, density.is_finite(), slopes.is_finite())
            })?;
            assert!(facts.iter().flat_map(Array::iter).all(|fact| fact == 1.0), "{scale}: {facts:?}");
            Ok(())
        });
    }
}

#[test]
fn a_simplex_or_a_factor_of_one_element_is_1() {
    both(|options| {
        let values = eval(options, || {
            let mut m = Model::at(zeros(0));
            (m.simplex("a", 1), m.cholesky_factor_corr("b", 1), m.log_density())
        })?;
        assert_eq!(Vec::from_iter(values.iter().flat_map(Array::iter)), [1.0, 1.0, 0.0]);
        Ok(())
    });
}

#[test]
fn a_bad_declaration_is_an_error_at_its_line() {
    let cases: [(Declare, ErrorKind, &str); 9] = [
        (|m| m.real("a,b", 2), ErrorKind::Value, "cannot name"),
        (|m| m.real("lp__", 2), ErrorKind::Value, "cannot name"),
        (|m| m.real("a", ()) + m.real("a", ()), ErrorKind::Value, "two quantities named `a`"),
        (|m| m.above("a", 2, [1.0, 2.0, 3.0]), ErrorKind::Shape, "broadcast"),
        (|m| m.above("a", 2, Complex::new(0.0, 1.0)), ErrorKind::Type, ""),
        (|m| m.simplex("a", 0), ErrorKind::Shape, "last axis"),
        (|m| m.ordered("a", ()), ErrorKind::Shape, "last axis"),
        (|m| m.real("a", 3), ErrorKind::Shape, "has 3 unconstrained numbers, but its point has 2"),
        (|m| m.real("a", 1), ErrorKind::Shape, "has 1 unconstrained numbers, but its point has 2"),
    ];
    for (declare, kind, words) in cases {
        let error = error_of(|| {
            let mut model = Model::at(zeros(2));
            (declare(&mut model), model.log_density())
        });
        assert!(error.kind() == kind && error.message().contains(words), "{error}");
        assert_eq!(error.location().unwrap().file(), file!());
    }
}
