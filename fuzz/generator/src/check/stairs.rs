//! Which stair each floor and remainder of a run is on. Between two runs that differ in that, the function jumps.

use std::cell::RefCell;

use gradlift_trace::graph::{Func, Graph, Linalg, Op, Scalar, Unary};
use gradlift_trace::interpret::{Adjust, interpret_adjusted};

#[derive(Default)]
struct Stairs(RefCell<Vec<u64>>);

impl Adjust for Stairs {
    fn adjust(&self, op: &Op, _: u64, value: Scalar, operands: &mut dyn Iterator<Item = Scalar>) -> Scalar {
        let stair = match (op, operands.next(), operands.next()) {
            (Op::Unary(Unary::Floor | Unary::Ceil), ..) => Some(value.bits()),
            (Op::Cast, Some(x), _) if x.elem().is_float() && !value.elem().is_float() => Some(value.bits()),
            (Op::Math(Func::Remainder), Some(x), Some(y)) => {
                Some((x.to_f64() / y.to_f64()).floor().to_bits())
            }
            _ => None,
        };
        self.0.borrow_mut().extend(stair);
        value
    }

    fn adjust_operand(&self, _: Linalg, value: f64) -> f64 {
        value
    }
}

/// The stairs in the order that the run meets them, up to its fault if it has one.
pub fn stairs(graph: &Graph, inputs: &[Vec<u64>]) -> Vec<u64> {
    let stairs = Stairs::default();
    let _ = interpret_adjusted(graph, inputs, &stairs);
    stairs.0.into_inner()
}
