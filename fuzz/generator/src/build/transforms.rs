//! Batches, derivatives and the calls that steer them.

use gradlift::{DType, Tensor, apply, hvp, jvp, vjp};

use super::control::stacked;
use super::fit::is_inexact;
use super::listing::Plain;
use super::{MOST_RESULTS, Scope, Site, Value};

impl Site<'_> {
    pub fn vmap(&mut self, x: Value) -> Vec<Value> {
        let mut xs = self.rows(x);
        let mut axis = 0;
        if xs.len() == 1 && self.dice.one_in(2) {
            (xs, axis) = (vec![xs[0]], self.dice.below(xs[0].rank()));
        }
        let count = xs[0].dim(axis);
        let scope = &self.inner(count);
        let results = if self.spells_out(count) {
            let row = |k| self.function(scope, xs.iter().map(|x| x.take(k, axis)).collect());
            stacked(&(0..count).map(row).collect::<Vec<_>>())
        } else {
            apply::vmap(|row| self.function(scope, row), xs.plain(), axis)
        };
        self.results(results, || format!("vmap(f, {xs:?}, {axis})"))
    }

    fn inexact_operands(&mut self, x: Value) -> Vec<Value> {
        self.operands(x, 2).into_iter().map(|x| self.inexact(x)).collect()
    }

    /// The first body, with results that can be differentiated.
    fn smooth(&self, scope: &Scope, parameters: Vec<Tensor>) -> Vec<Tensor> {
        self.function_with(scope, parameters, |site, _, results| {
            results.into_iter().take(MOST_RESULTS).map(|y| site.inexact(y)).collect()
        })
    }

    /// The first body, with its results summed to a real scalar.
    fn loss(&self, scope: &Scope, parameters: Vec<Tensor>) -> Tensor {
        let total = |site: &mut Site, _: &[Value], results: Vec<Value>| {
            let mut total: Option<Value> = None;
            for y in results {
                let y = site.float(y);
                let y = call!(site, y => y.sum(), y.square().sum(), y.sin().sum());
                let dtype = total.map_or(y.dtype(), |total| total.dtype());
                total = Some(total.map_or(y, |total| call!(site, total, y, dtype => total + y.cast(dtype))));
            }
            Vec::from_iter(total)
        };
        self.function_with(scope, parameters, total)[0]
    }

    /// Operands like these, as tangents or cotangents.
    fn directions(&mut self, like: &[Value]) -> Vec<Value> {
        let direction = |&like: &Value| {
            let v = self.operand_where(|v| is_inexact(v) && v.shape() == like.shape());
            self.like(v, like)
        };
        like.iter().map(direction).collect()
    }

    /// The body under `checkpoint`, or with a custom rule that is its true derivative.
    pub fn wrapped(&mut self, x: Value) -> Vec<Value> {
        let (xs, form) = (self.inexact_operands(x), self.dice.below(4));
        // A function with a custom rule must not capture what is being differentiated.
        let scope =
            &if form < 2 { self.inner(1) } else { Scope { groups: vec![], reversed: true, ..self.inner(1) } };
        let f = |xs| self.smooth(scope, xs);
        let (name, results) = match form {
            _ if self.tracer.spelled_out => ("call", f(xs.plain())),
            0 | 1 => ("checkpoint", apply::checkpoint(f, xs.plain())),
            2 => ("custom_jvp", apply::custom_jvp(f, |xs, vs| jvp(f, xs, vs).1, xs.plain())),
            _ => {
                let forward = |xs: Vec<Tensor>| (f(xs.clone()), xs);
                ("custom_vjp", apply::custom_vjp(f, forward, |xs, us| vjp(f, xs).1(us), xs.plain()))
            }
        };
        self.results(results, || format!("{name}(f, {xs:?})"))
    }

    pub fn derivative(&mut self, x: Value) -> Vec<Value> {
        let xs = self.inexact_operands(x);
        let reversed = &Scope { reversed: true, ..self.inner(1) };
        let (values, mut derivatives) = match self.dice.below(10) {
            0 | 1 => {
                let vs = self.directions(&xs);
                let (ys, dys) = jvp(|xs| self.smooth(&self.inner(1), xs), xs.plain(), vs.plain());
                let ys = self.results(ys, || format!("jvp(f, {xs:?}, {vs:?}).0"));
                (ys, self.results(dys, || "its tangents".into()))
            }
            2..=4 => {
                let scope = &mut self.inner(1);
                let site = self.fork(scope);
                let (ys, pullback) = vjp(|xs| site.smooth(reversed, xs), xs.plain());
                let ys = self.results(ys, || format!("vjp(f, {xs:?}).0"));
                let outer = &mut self.inner(1);
                let us = self.fork(outer).directions(&ys);
                (ys, self.results(pullback(us.plain()), || format!("its pullback of {us:?}")))
            }
            5 => {
                let vs = self.directions(&xs);
                let product = hvp(|xs| self.loss(reversed, xs), xs.plain(), vs.plain());
                (Vec::new(), self.results(product, || format!("hvp(f, {xs:?}, {vs:?})")))
            }
            _ => {
                let (y, gradient) = apply::value_and_grad(|xs| self.loss(reversed, xs), xs.plain());
                let y = self.results(vec![y], || format!("value_and_grad(f, {xs:?}).0"));
                (y, self.results(gradient, || "its gradient".into()))
            }
        };
        if self.dice.one_in(2) {
            derivatives.extend(values);
        }
        derivatives
    }

    pub fn jacobian(&mut self, x: Value) -> Vec<Value> {
        let most = (self.room().isqrt() / 2).clamp(2, 48);
        let (x, form) = (self.inexact(x), self.dice.below(5));
        let x = self.small_part(x, most);
        if x.dtype().is_complex() && self.dice.one_in(4) {
            return vec![call!(self, x =>
                gradlift::apply::jacfwd(|z: Tensor| z * z.sum(), x), gradlift::apply::jacrev(|z: Tensor| z * z.sum(), x))];
        }
        let x = if form == 4 { self.real(x) } else { x };
        let scope = &Scope { reversed: form >= 2 || self.scope.reversed, ..self.inner(x.size()) };
        let f = |x| {
            let finish = |site: &mut Site, parameters: &[Value], results: Vec<Value>| {
                let y = site.small_part(results[0], most);
                // Few functions are holomorphic, so only one side of this Jacobian is complex.
                let is_real = matches!(parameters[0].dtype(), DType::F32 | DType::F64);
                vec![if is_real { site.inexact(y) } else { site.float(y) }]
            };
            self.function_with(scope, vec![x], finish)[0]
        };
        let (name, result) = match form {
            0 | 1 => ("jacfwd", apply::jacfwd(f, x.0)),
            2 | 3 => ("jacrev", apply::jacrev(f, x.0)),
            _ => ("hessian", apply::hessian(|x| self.loss(scope, vec![x]), x.0)),
        };
        self.results(vec![result], || format!("{name}(f, {x:?})"))
    }
}
