//! The free names of a function, so that a closure holds those values and no others.

use std::collections::HashSet;

use super::ast::{Expr, ExprKind, Name, Pattern, Subscript, Suffix};
use super::{Span, with_stack};

/// The names that `body` reads and that neither it nor `parameters` bind.
pub fn captures(parameters: &[Pattern], body: &Expr) -> Vec<(Name, Span)> {
    let mut walk = Walk { scopes: vec![HashSet::new()], found: Vec::new() };
    parameters.iter().for_each(|parameter| walk.bind(parameter));
    walk.visit(body);
    walk.found
}

struct Walk {
    /// The outermost scope also holds the names found so far, so each is found once.
    scopes: Vec<HashSet<Name>>,
    found: Vec<(Name, Span)>,
}

impl Walk {
    fn bind(&mut self, pattern: &Pattern) {
        let mut names = Vec::new();
        pattern.collect_names(&mut names);
        self.scopes.last_mut().expect("the function's own scope stays open").extend(names);
    }

    fn read(&mut self, name: &Name, span: &Span) {
        if !self.scopes.iter().any(|scope| scope.contains(name)) {
            self.scopes[0].insert(name.clone());
            self.found.push((name.clone(), span.clone()));
        }
    }

    fn visit_all<'a>(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) {
        exprs.into_iter().for_each(|expr| self.visit(expr));
    }

    fn visit(&mut self, expr: &Expr) {
        with_stack(|| match &expr.kind {
            ExprKind::Literal(_) | ExprKind::Bool(_) | ExprKind::Text(_) | ExprKind::Table(_) => {}
            ExprKind::Name(name) => self.read(name, &expr.span),
            ExprKind::List(items) | ExprKind::Tuple(items) => self.visit_all(items),
            ExprKind::Closure(inner) => inner.captures.iter().for_each(|(name, span)| self.read(name, span)),
            ExprKind::Block(statements, result) => {
                self.scopes.push(HashSet::new());
                for statement in statements {
                    self.visit(&statement.value);
                    statement.target.iter().for_each(|target| self.bind(target));
                }
                self.visit(result);
                self.scopes.pop();
            }
            ExprKind::If(parts) => self.visit_all(parts.iter()),
            ExprKind::Negate(operand) | ExprKind::Not(operand) | ExprKind::Target(operand) => {
                self.visit(operand)
            }
            ExprKind::Chain(first, links) => {
                self.visit(first);
                self.visit_all(links.iter().map(|link| &link.operand));
            }
            ExprKind::Suffixed(first, suffixes) => {
                self.visit(first);
                suffixes.iter().for_each(|(suffix, _)| self.visit_suffix(suffix));
            }
        })
    }

    fn visit_suffix(&mut self, suffix: &Suffix) {
        match suffix {
            Suffix::Call(arguments) => self.visit_all(arguments.iter().map(|(_, value)| value)),
            Suffix::Index(subscripts) => subscripts.iter().for_each(|subscript| match subscript {
                Subscript::At(index) => self.visit(index),
                Subscript::Slice(bounds) => self.visit_all(bounds.iter().flatten()),
            }),
        }
    }
}
