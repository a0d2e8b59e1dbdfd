//! A model as NIST prints it, such as `b1*(1-exp[-b2*x])`, read straight into the open trace.

use std::f64::consts::PI;

use gradlift::prelude::*;
use gradlift::{Error, ErrorKind, frontend};

/// The deepest nesting of brackets, signs and powers.
const DEEPEST: usize = 100;

/// The value of `formula` at the parameters `b` and the predictor `x`. One that cannot be read fails the trace.
pub fn evaluate(formula: &str, b: Tensor, x: Tensor) -> Tensor {
    let mut reader = Reader { rest: formula, b, x, depth: 0 };
    reader.sum().filter(|_| reader.rest.trim().is_empty()).unwrap_or_else(|| {
        let read = &formula[..formula.len() - reader.rest.len()];
        frontend::fail(Error::new(ErrorKind::Other, format!("cannot read the model beyond `{read}`")));
        x
    })
}

struct Reader<'a> {
    rest: &'a str,
    b: Tensor,
    x: Tensor,
    depth: usize,
}

impl<'a> Reader<'a> {
    fn eat(&mut self, symbol: &str) -> bool {
        self.rest.trim_start().strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn word(&mut self) -> &'a str {
        let text = self.rest.trim_start();
        let word;
        (word, self.rest) =
            text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '.').unwrap_or(text.len()));
        word
    }

    fn sum(&mut self) -> Option<Tensor> {
        let mut value = self.product()?;
        loop {
            value = match () {
                () if self.eat("+") => value + self.product()?,
                () if self.eat("-") => value - self.product()?,
                () => return Some(value),
            };
        }
    }

    fn product(&mut self) -> Option<Tensor> {
        let mut value = self.factor()?;
        loop {
            value = match () {
                () if self.eat("*") => value * self.factor()?,
                () if self.eat("/") => value / self.factor()?,
                () => return Some(value),
            };
        }
    }

    fn factor(&mut self) -> Option<Tensor> {
        self.depth = Some(self.depth + 1).filter(|&depth| depth <= DEEPEST)?;
        let value = if self.eat("-") {
            -self.factor()?
        } else {
            let base = self.atom()?;
            if self.eat("**") { base.pow(self.factor()?) } else { base }
        };
        self.depth -= 1;
        Some(value)
    }

    fn atom(&mut self) -> Option<Tensor> {
        Some(match self.word() {
            "" => self.bracketed()?,
            "exp" => self.bracketed()?.exp(),
            "log" => self.bracketed()?.log(),
            "sin" => self.bracketed()?.sin(),
            "cos" => self.bracketed()?.cos(),
            "arctan" => self.bracketed()?.atan(),
            "x" => self.x,
            "pi" => constant(PI),
            word => match word.strip_prefix('b') {
                Some(number) => self.b.at(number.parse::<usize>().ok()?.checked_sub(1)?),
                None => constant(word.parse::<f64>().ok()?),
            },
        })
    }

    fn bracketed(&mut self) -> Option<Tensor> {
        let (_, close) = [("(", ")"), ("[", "]")].into_iter().find(|(open, _)| self.eat(open))?;
        self.sum().filter(|_| self.eat(close))
    }
}
