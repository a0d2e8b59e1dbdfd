//! The `.dat` files of NIST's Statistical Reference Datasets for nonlinear regression.

use std::error::Error;

/// A model with one predictor, its data and its certified fit.
#[derive(Default)]
pub struct Problem {
    pub formula: String,
    pub x: Vec<f64>,
    pub y: Vec<f64>,
    /// The second of the two starting points.
    pub start: Vec<f64>,
    pub parameters: Vec<f64>,
    pub deviations: Vec<f64>,
}

fn numbers<const N: usize>(line: &str) -> Result<[f64; N], String> {
    let numbers = line.split_whitespace().map(|word| word.parse().ok()).collect::<Option<Vec<f64>>>();
    numbers
        .and_then(|all| all.try_into().ok())
        .ok_or_else(|| format!("expected {N} numbers in `{}`", line.trim()))
}

impl Problem {
    pub fn parse(text: &str) -> Result<Problem, Box<dyn Error>> {
        let (_, text) = text.split_once("Model:").ok_or("there is no `Model:`")?;
        let (head, data) = text.split_once("Data:").ok_or("there is no `Data:` after the model")?;
        let mut problem = Problem::default();

        // The model is the paragraph `y = .. + e`.
        let is_model = |line: &str| line.split_once('=').is_some_and(|(name, _)| name.trim() == "y");
        let lines = head.lines().map(str::trim).skip_while(|line| !is_model(line));
        let model = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join(" ");
        let sides = model.split_once('=').and_then(|(_, right)| right.rsplit_once('+'));
        let (formula, _) =
            sides.filter(|(_, noise)| noise.trim() == "e").ok_or("there is no `y = .. + e`")?;
        problem.formula = formula.trim().into();

        let assignments = head.lines().filter_map(|line| line.trim().split_once('='));
        for (_, row) in assignments.filter(|(name, _)| name.starts_with('b')) {
            let [_, start, parameter, deviation] = numbers(row)?;
            problem.start.push(start);
            problem.parameters.push(parameter);
            problem.deviations.push(deviation);
        }
        for row in data.lines().skip(1).filter(|line| !line.trim().is_empty()) {
            let [y, x] = numbers(row)?;
            problem.y.push(y);
            problem.x.push(x);
        }
        if problem.start.is_empty() || problem.y.len() <= problem.start.len() {
            return Err("there must be parameters, and more observations than those".into());
        }
        Ok(problem)
    }
}
