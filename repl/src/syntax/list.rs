//! The items of a list as they are parsed. A table of numbers is kept as one array, not as a tree for each element.

use gradlift::Array;

use super::Span;
use super::ast::{Expr, ExprKind, Number};
use super::room::{Room, out_of_memory};
use crate::diagnostic::Result;

#[derive(Default)]
pub struct List {
    /// The elements of the items so far, while those are all numbers or all tables of one shape.
    elements: Vec<f64>,
    rows: usize,
    row_shape: Vec<usize>,
    /// All the items, once one has not been such.
    items: Vec<Expr>,
}

fn as_row(item: &Expr) -> Option<Array> {
    match &item.kind {
        ExprKind::Literal(Number::Real(value)) => Some(Array::from(*value)),
        ExprKind::Negate(operand) if let ExprKind::Literal(Number::Real(value)) = operand.kind => {
            Some(Array::from(-value))
        }
        ExprKind::Table(table) => Some(Array::clone(table)),
        _ => None,
    }
}

impl List {
    /// Adds an item, and tells whether its tree was dropped.
    pub fn push(&mut self, item: Expr, room: &mut Room) -> Result<bool> {
        let fits = |row: &Array| self.items.is_empty() && (self.rows == 0 || row.shape() == self.row_shape);
        let Some(row) = as_row(&item).filter(fits) else {
            self.unfold(&item.span, room)?;
            self.items.push(item);
            return Ok(false);
        };
        if self.rows == 0 {
            self.row_shape = row.shape().into();
        }
        self.elements.try_reserve(row.len()).map_err(|_| out_of_memory())?;
        self.elements.extend(row.as_slice::<f64>()?);
        self.rows += 1;
        Ok(true)
    }

    /// Makes an item of each row. No error points at one, so any span will do.
    fn unfold(&mut self, span: &Span, room: &mut Room) -> Result<()> {
        room.claim(std::mem::take(&mut self.rows))?;
        for row in std::mem::take(&mut self.elements).chunks(self.row_shape.iter().product()) {
            let kind = match self.row_shape[..] {
                [] => ExprKind::Literal(Number::Real(row[0])),
                _ => ExprKind::Table(Box::new(Array::new(row.to_vec(), &self.row_shape[..])?)),
            };
            self.items.push(Expr { kind, span: span.clone() });
        }
        Ok(())
    }

    pub fn finish(self) -> Result<ExprKind> {
        if self.rows == 0 {
            return Ok(ExprKind::List(self.items));
        }
        Ok(ExprKind::Table(Box::new(Array::new(
            self.elements,
            [&[self.rows], &self.row_shape[..]].concat(),
        )?)))
    }
}
