//! One `evaluate` message: its input as arrays, and the timed runs that it asks for.

use std::time::{Duration, Instant};

use gradlift::prelude::*;
use serde_json::{Value, json};

pub type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

pub struct Request<'a> {
    pub function: &'a str,
    pub input: &'a Value,
    pub timings: Vec<Value>,
    threads: usize,
}

impl<'a> Request<'a> {
    pub fn new(message: &'a Value, threads: usize) -> Self {
        let function = message["function"].as_str().unwrap_or_default();
        Self { function, input: &message["input"], timings: Vec::new(), threads }
    }

    pub fn count(&self, name: &str) -> Outcome<usize> {
        Ok(self.input[name].as_u64().ok_or(format!("`{name}` must be a whole number"))?.try_into()?)
    }

    /// The fields of these names, each a number or nested lists of numbers.
    pub fn arrays<const N: usize>(&self, names: [&str; N]) -> Outcome<[Array; N]> {
        let field = |name| array(&self.input[name]).ok_or(format!("`{name}` must be an array of numbers"));
        let arrays = names.into_iter().map(field).collect::<Result<Vec<_>, _>>()?;
        Ok(std::array::from_fn(|i| arrays[i].clone()))
    }

    pub fn unknown_function<T>(&self) -> Outcome<T> {
        Err(format!("no function is called \"{}\"", self.function).into())
    }

    /// Compiles `f`, runs it as often as the input asks, and returns the leaves of its result.
    pub fn run<const N: usize, R: Tree>(
        &mut self,
        inputs: [Array; N],
        f: impl Fn([Tensor; N]) -> R + Send + Sync,
    ) -> Outcome<Vec<Array>> {
        let inputs = inputs.to_vec();
        let start = Instant::now();
        let flat = |args: Vec<Tensor>| f(std::array::from_fn(|i| args[i])).leaves();
        let kernel = jit(flat).with(Options::new().threads(self.threads)).compile(&inputs)?;
        let (mut outputs, mut scratch) = (kernel.call(&inputs)?, kernel.scratch()?);
        self.record("prepare", start.elapsed());

        let min_runs = self.input["min_runs"].as_u64().unwrap_or(1);
        let min_seconds = self.input["min_seconds"].as_f64().unwrap_or(0.0);
        let (mut runs, mut total) = (0, Duration::ZERO);
        while runs < min_runs || total.as_secs_f64() < min_seconds {
            let start = Instant::now();
            kernel.run(&inputs, &mut outputs, &mut scratch)?;
            let elapsed = start.elapsed();
            self.record("evaluate", elapsed);
            (runs, total) = (runs + 1, total + elapsed);
        }
        Ok(outputs)
    }

    /// [`run`](Self::run) for a function of one result, which it returns as JSON.
    pub fn answer<const N: usize>(
        &mut self,
        inputs: [Array; N],
        f: impl Fn([Tensor; N]) -> Tensor + Send + Sync,
    ) -> Outcome<Value> {
        Ok(nested(&self.run(inputs, f)?[0]))
    }

    fn record(&mut self, name: &str, time: Duration) {
        self.timings.push(json!({ "name": name, "nanoseconds": time.as_nanos() as u64 }));
    }
}

/// Reads a number, or lists nested to a rectangular shape.
pub fn array(json: &Value) -> Option<Array> {
    let (mut shape, mut level) = (Vec::new(), vec![json]);
    while let Some(Value::Array(first)) = level.first() {
        shape.push(first.len());
        let lists = level.iter().map(|item| item.as_array().filter(|list| list.len() == first.len()));
        level = lists.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect();
    }
    Array::new(level.into_iter().map(Value::as_f64).collect::<Option<Vec<_>>>()?, shape).ok()
}

/// Writes an array as a number or nested lists.
pub fn nested(array: &Array) -> Value {
    fn part(shape: &[usize], numbers: &mut impl Iterator<Item = f64>) -> Value {
        match shape {
            [] => numbers.next().into(),
            [len, inner @ ..] => (0..*len).map(|_| part(inner, numbers)).collect(),
        }
    }
    part(array.shape(), &mut array.to_vec().into_iter())
}
