//! Sums of products, collected as a person would: `x^2 + 2 * x * x` reads `3 * x^2`.
//!
//! Only numbers are multiplied out, and nothing cancels completely, so a formula keeps its size and its shape.

use super::term::{Level, Term};

/// A number times powers of other terms.
#[derive(Clone)]
pub struct Product {
    coefficient: f64,
    /// Names first. Each base binds tighter than a power.
    powers: Vec<(String, i32)>,
}

fn is_name(base: &str) -> bool {
    !base.contains('(')
}

impl Product {
    /// `term` as one factor.
    fn opaque(term: &Term) -> Product {
        Product { coefficient: 1.0, powers: vec![(term.within(Level::Call), 1)] }
    }

    fn of(term: &Term) -> Product {
        match (&term.products[..], term.text.parse::<f64>()) {
            ([only], _) => only.clone(),
            (_, Ok(coefficient)) if coefficient.is_normal() => Product { coefficient, powers: Vec::new() },
            _ => Product::opaque(term),
        }
    }

    /// This times `other` to the power `exponent`, unless a number would leave its range.
    fn times(mut self, other: &Product, exponent: i32) -> Option<Product> {
        let factor = other.coefficient.powi(exponent.checked_abs()?);
        let mut powers = other
            .powers
            .iter()
            .map(|(base, own)| Some((base.clone(), own.checked_mul(exponent)?)))
            .collect::<Option<Vec<_>>>()?;
        if exponent > 0 {
            self.coefficient *= factor;
        } else if (self.coefficient / factor).fract() == 0.0 {
            self.coefficient /= factor;
        } else {
            // A third reads better as `/ 3` than as its digits.
            self.coefficient *= factor.signum();
            powers.extend((factor.abs() != 1.0).then(|| (Term::float(factor.abs()).text, -1)));
        }
        for (base, exponent) in powers {
            match self
                .powers
                .iter_mut()
                .find(|(own, power)| *own == base && power.checked_add(exponent) != Some(0))
            {
                Some((_, power)) => *power = power.checked_add(exponent)?,
                None => self.powers.push((base, exponent)),
            }
        }
        self.powers.sort_by(|(a, _), (b, _)| (!is_name(a), a).cmp(&(!is_name(b), b)));
        (self.coefficient.is_normal() && factor.is_normal()).then_some(self)
    }

    /// The text without its sign.
    fn unsigned(&self) -> Term {
        let side = |above: bool| {
            let powers = self.powers.iter().filter(move |(_, exponent)| (*exponent > 0) == above);
            powers.map(|(base, exponent)| match exponent.unsigned_abs() {
                1 => Term::new(if is_name(base) { Level::Atom } else { Level::Call }, base.clone()),
                exponent => Term::new(Level::Power, format!("{base}^{exponent}")),
            })
        };
        let times = |a: Term, b: Term| a.infix("*", &b, [Level::Product, Level::Power]);
        let number = Term::float(self.coefficient.abs());
        let leading = (self.coefficient.abs() != 1.0).then(|| number.clone());
        let above = leading.into_iter().chain(side(true)).reduce(times).unwrap_or(number);
        match side(false).reduce(times) {
            Some(below) => above.infix("/", &below, [Level::Product, Level::Power]),
            None => above,
        }
    }

    /// Whether it is short and made of names alone, and so clearer written out than named.
    pub fn is_plain(&self) -> bool {
        self.powers.iter().all(|(base, _)| is_name(base)) && self.unsigned().text.len() <= 12
    }
}

/// The term for a sum. What is added comes before what is subtracted, and a number comes last of either.
fn sum(mut products: Vec<Product>) -> Term {
    products.sort_by_cached_key(|part| {
        (part.coefficient < 0.0, part.powers.is_empty(), part.unsigned().text.len())
    });
    let first = products[0].unsigned();
    let first = if products[0].coefficient < 0.0 {
        Term::new(Level::Product, format!("-{}", first.text))
    } else {
        first
    };
    let add = |sum: Term, part: &Product| {
        sum.infix(
            if part.coefficient < 0.0 { "-" } else { "+" },
            &part.unsigned(),
            [Level::Sum, Level::Product],
        )
    };
    let term = products[1..].iter().fold(first, add);
    Term { products, ..term }
}

impl Term {
    fn parts(&self) -> Vec<Product> {
        if self.products.is_empty() { vec![Product::of(self)] } else { self.products.clone() }
    }

    pub fn negated(&self) -> Term {
        sum(self.parts().into_iter().map(|part| Product { coefficient: -part.coefficient, ..part }).collect())
    }

    pub fn plus(&self, other: &Term) -> Term {
        let mut parts = self.parts();
        for part in other.parts() {
            let merges = |own: &&mut Product| {
                own.powers == part.powers && (own.coefficient + part.coefficient).is_normal()
            };
            match parts.iter_mut().find(merges) {
                Some(own) => own.coefficient += part.coefficient,
                None => parts.push(part),
            }
        }
        sum(parts)
    }

    /// This times `other` to the power `exponent`, which is not zero.
    pub fn times(&self, other: &Term, exponent: i32) -> Term {
        if exponent == 1 && self.is_number() && !other.is_number() {
            return other.times(self, 1);
        }
        let parts = if other.is_number() && exponent == 1 { self.parts() } else { vec![Product::of(self)] };
        match parts.into_iter().map(|part| part.times(&Product::of(other), exponent)).collect() {
            Some(products) => sum(products),
            None => {
                self.infix("*", &other.power(&Term::float(exponent.into())), [Level::Product, Level::Power])
            }
        }
    }
}
