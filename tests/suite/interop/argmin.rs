use argmin::core::{CostFunction, Executor, Gradient, Hessian, Jacobian, Operator};
use argmin::solver::trustregion::{Steihaug, TrustRegion};
use gradlift::interop::Objective;
use gradlift::prelude::*;

use crate::backends::{assert_close, both};

fn rosenbrock(p: Tensor) -> Tensor {
    let [x, y] = p.unpack();
    (1.0 - x).square() + 100.0 * (y - x * x).square()
}

fn residuals(p: Tensor) -> Tensor {
    let [x, y] = p.unpack();
    stack([x * y, x + 2.0, y * y], 0)
}

#[test]
fn the_derivatives_are_those_of_the_formulas() {
    both(|options| {
        let (scalar, vector) =
            (Objective::new(rosenbrock).with(options), Objective::new(residuals).with(options));
        let at = vec![2.0, 3.0];
        assert_eq!(scalar.cost(&at).unwrap(), 101.0);
        assert_eq!(scalar.gradient(&at).unwrap(), [802.0, -200.0]);
        assert_eq!(scalar.hessian(&at).unwrap(), [[3602.0, -800.0], [-800.0, 200.0]]);
        assert_eq!(vector.apply(&at).unwrap(), [6.0, 4.0, 9.0]);
        assert_eq!(vector.jacobian(&at).unwrap(), [[3.0, 2.0], [1.0, 0.0], [0.0, 6.0]]);
        Ok(())
    });
}

#[test]
fn a_trust_region_reaches_the_minimum() {
    let solver = TrustRegion::new(Steihaug::new());
    let executor = Executor::new(Objective::new(rosenbrock), solver);
    let result = executor.configure(|state| state.param(vec![-1.2, 1.0]).max_iters(50)).run().unwrap();
    assert_close(&result.state.best_param.unwrap(), &[1.0, 1.0], 1e-8);
}

#[cfg(feature = "nalgebra")]
#[test]
fn vectors_and_matrices_may_have_other_types() {
    use nalgebra::{DMatrix, DVector, Matrix3x2};
    let at = DVector::from_vec(vec![2.0, 3.0]);
    let jacobian = Objective::new(residuals).with_types(&at, DMatrix::from_row_slice).jacobian(&at).unwrap();
    assert_eq!(jacobian, Matrix3x2::new(3.0, 2.0, 1.0, 0.0, 0.0, 6.0));
}

#[cfg(feature = "nalgebra")]
#[test]
fn vectors_may_have_a_fixed_size() {
    use nalgebra::{Matrix2, Vector2};
    let problem = Objective::new(rosenbrock).with_conversions(
        |x: &Vector2<f64>| x.as_slice().into(),
        Vector2::from_column_slice,
        |_, _, all| Matrix2::from_row_slice(all),
    );
    let at = Vector2::new(2.0, 3.0);
    assert_eq!(problem.cost(&at).unwrap(), 101.0);
    assert_eq!(problem.gradient(&at).unwrap(), Vector2::new(802.0, -200.0));
    assert_eq!(problem.hessian(&at).unwrap(), Matrix2::new(3602.0, -800.0, -800.0, 200.0));
}

#[cfg(feature = "faer")]
#[test]
fn vectors_and_matrices_may_be_faers() {
    use faer::{Col, ColRef, MatRef, col, mat};
    let problem = Objective::new(residuals).with_conversions(
        |x: &Col<f64>| x.iter().copied().collect(),
        |all| ColRef::from_slice(all).cloned(),
        |rows, columns, all| MatRef::from_row_major_slice(all, rows, columns).cloned(),
    );
    assert_eq!(problem.apply(&col![2.0, 3.0]).unwrap(), col![6.0, 4.0, 9.0]);
    assert_eq!(problem.jacobian(&col![2.0, 3.0]).unwrap(), mat![[3.0, 2.0], [1.0, 0.0], [0.0, 6.0]]);
}

#[test]
fn a_function_of_the_wrong_kind_is_an_error() {
    let at = vec![2.0, 3.0];
    assert!(Objective::new(residuals).cost(&at).unwrap_err().to_string().contains("is a scalar"));
    assert!(Objective::new(residuals).hessian(&at).unwrap_err().to_string().contains("is a scalar"));
    assert!(Objective::new(rosenbrock).jacobian(&at).unwrap_err().to_string().contains("is a vector"));
    let error = Objective::new(rosenbrock).gradient(&vec![1.0; 3]).unwrap_err();
    assert_eq!(error.downcast::<gradlift::Error>().unwrap().location().unwrap().file(), file!());
}
