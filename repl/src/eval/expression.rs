//! The walk over an expression.

use std::rc::Rc;

use gradlift::{Array, stack};

use super::{Callable, Data, Evaluator, Passed, Scope, Value, known, whole};
use crate::diagnostic::{Diagnostic, Result};
use crate::syntax::ast::{Expr, ExprKind, Lambda, Link, Name, Pattern, Statement, Suffix};
use crate::syntax::{Span, with_stack};

impl Evaluator<'_> {
    pub fn evaluate(&self, expr: &Expr, scope: &Scope) -> Result<Value> {
        let span = &expr.span;
        let all =
            |items: &[Expr]| items.iter().map(|item| self.evaluate(item, scope)).collect::<Result<Vec<_>>>();
        let value = with_stack(|| match &expr.kind {
            ExprKind::Literal(number) => Ok(Value::Number(*number, None)),
            ExprKind::Bool(value) => Ok(Value::constant(*value)),
            ExprKind::Text(text) => Ok(Value::Text(text.clone())),
            ExprKind::Name(name) => scope.get(name),
            ExprKind::List(items) => self.stack(&all(items)?, span),
            ExprKind::Table(table) => Ok(Value::constant(Array::clone(table))),
            ExprKind::Tuple(items) => Value::tuple(all(items)?),
            ExprKind::Closure(lambda) => closure(lambda, scope),
            ExprKind::Block(statements, result) => self.block(statements, result, scope),
            ExprKind::If(parts) => self.branch(parts, scope, span),
            ExprKind::Negate(operand) => self.negate(&self.evaluate(operand, scope)?, span),
            ExprKind::Not(operand) => self.not(&self.evaluate(operand, scope)?, span),
            ExprKind::Target(terms) => {
                let terms = self.evaluate(terms, scope)?;
                self.at(span, || {
                    let terms = self.tensor(&terms)?;
                    self.in_model("~", |model| model.target(terms))
                })?;
                Value::tuple(Vec::new())
            }
            ExprKind::Chain(first, links) => self.chain(first, links, scope),
            ExprKind::Suffixed(first, suffixes) => self.suffixed(first, suffixes, scope),
        });
        value.map_err(|error| error.at(span))
    }

    fn block(&self, statements: &[Statement], result: &Expr, outer: &Scope) -> Result<Value> {
        let mut scope = Scope::inside(outer);
        for statement in statements {
            let name =
                if let Some(Pattern::Name(name)) = &statement.target { Some(name.clone()) } else { None };
            let outer = self.binding.replace(name.map(|name| (name, statement.value.span.clone())));
            let value = self.evaluate(&statement.value, &scope);
            self.binding.replace(outer);
            let value = value?;
            if let Some(target) = &statement.target {
                scope.bind(target, value)?;
            }
        }
        self.evaluate(result, &scope)
    }

    fn chain(&self, first: &Expr, links: &[Link], scope: &Scope) -> Result<Value> {
        links.iter().try_fold(self.evaluate(first, scope)?, |left, link| {
            self.operate(link.operator, &left, &self.evaluate(&link.operand, scope)?, &link.span)
        })
    }

    pub fn suffixed(&self, first: &Expr, suffixes: &[(Suffix, Span)], scope: &Scope) -> Result<Value> {
        suffixes.iter().try_fold(self.evaluate(first, scope)?, |value, (suffix, span)| {
            let result = match suffix {
                Suffix::Call(arguments) => self.call(&value, self.pass(arguments, scope, span)?, span),
                Suffix::Index(subscripts) => self.index(&value, subscripts, scope, span),
            };
            result.map_err(|error| error.at(span))
        })
    }

    pub fn pass(
        &self,
        arguments: &[(Option<Name>, Expr)],
        scope: &Scope,
        call: &Span,
    ) -> Result<Vec<Passed>> {
        let at_run_time =
            !self.fixes_literals.get() && self.statement.is_some_and(|statement| statement.contains(call));
        let pass = |(name, expr): &(Option<Name>, Expr)| {
            let value = self.evaluate(expr, scope)?;
            let value = if at_run_time { value.into_input(None)? } else { value };
            Ok(Passed { name: name.clone(), value, span: Some(expr.span.clone()) })
        };
        arguments.iter().map(pass).collect()
    }

    fn stack(&self, items: &[Value], span: &Span) -> Result<Value> {
        let Some(array) = stack_on_host(items) else {
            return self.at(span, || Ok(known::join(stack(self.joinable(items)?, 0), items)));
        };
        let exact = whole::stacked(items, array.shape()).map(Rc::new);
        if exact.is_none() {
            items.iter().for_each(|item| self.note_rounding(item));
        }
        let input = items.iter().any(|item| item.as_input().is_some()).then(Rc::default);
        Ok(Value::Data(Data { exact, ..Data::new(array, input) }))
    }
}

/// A table written out in the source is one array, not an operation for each element.
fn stack_on_host(items: &[Value]) -> Option<Array> {
    let arrays = items.iter().map(Value::as_array).collect::<Option<Vec<_>>>()?;
    let inner = arrays.first().map_or(&[][..], |first| first.shape());
    let mut elements: Vec<f64> = Vec::new();
    elements.try_reserve_exact(arrays.iter().map(Array::len).sum()).ok()?;
    for array in &arrays {
        elements.extend(array.as_slice::<f64>().ok().filter(|_| array.shape() == inner)?);
    }
    Array::new(elements, [&[items.len()], inner].concat()).ok()
}

fn closure(lambda: &Rc<Lambda>, scope: &Scope) -> Result<Value> {
    let capture = |(name, span): &(Name, Span)| {
        scope.get(name).map_err(|error: Diagnostic| match lambda.name.as_ref() == Some(name) {
            true => error
                .at(span)
                .help("a function cannot call itself; loop with `repeat`, `scan` or `while_loop`"),
            false => error.at(span),
        })
    };
    Value::function(
        Callable::Closure(lambda.clone()),
        lambda.captures.iter().map(capture).collect::<Result<_>>()?,
    )
}
