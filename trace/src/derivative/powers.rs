//! The power rule, for whole powers that are written as products.
//!
//! The product rule would take two multiplications and a sum for each product, each waiting for the one before.

use std::cell::RefCell;

use hashbrown::HashMap;

use super::formula::Page;
use super::forward::{Dual, Mode};
use crate::graph::{Binary, Builder, Id};

#[derive(Clone, Copy)]
struct Power {
    /// The base, in the graph that is being differentiated.
    base: Id,
    dual: Dual,
    exponent: u16,
    /// The power below this one, unless that is 1.
    lower: Option<Id>,
}

/// The nodes of a graph that have been found to be powers.
#[derive(Default)]
pub(super) struct Powers(HashMap<Id, Power>);

impl Powers {
    /// The node `id`, which multiplies the nodes `factors`, if they are powers of one base that has a tangent.
    pub fn product(
        &mut self,
        b: &mut Builder,
        mode: Mode,
        id: Id,
        factors: &[Id],
        args: &[Dual],
    ) -> Option<Dual> {
        let [x, y] = [0, 1].map(|k| {
            let first = Power { base: factors[k], dual: args[k], exponent: 1, lower: None };
            (self.0.get(&factors[k]).copied().unwrap_or(first), args[k].value)
        });
        let exponent = x.0.exponent.checked_add(y.0.exponent)?;
        if x.0.base != y.0.base || x.0.dual.tangent.is_none() {
            return None;
        }
        let value = b.binary(Binary::Mul, x.1, y.1);
        b.site = b.site.derivative();
        let ((small, _), (_, large)) = if x.0.exponent <= y.0.exponent { (x, y) } else { (y, x) };
        let lower = small.lower.map_or(large, |lower| b.binary(Binary::Mul, large, lower));
        self.0.insert(id, Power { exponent, lower: Some(lower), ..small });
        let page = Page { builder: RefCell::new(b), mode };
        let (dx, lower, n) = (page.dual(small.dual).1, page.known(lower), f64::from(exponent));
        // Reverse mode folds a last factor into a constant seed. Otherwise it is better off the tangent's path.
        let tangent = if exponent == 2 { dx * lower * lower.fill(n) } else { dx * (lower * n) };
        Some(Dual { value, tangent: tangent.masked })
    }
}
