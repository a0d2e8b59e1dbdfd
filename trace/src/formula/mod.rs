//! A graph as formulas for people to read, in the notation of the `gradlift` command where it has one.
//!
//! One pass in id order gives each node a `Term`. A node that is used twice, or whose text has grown long,
//! is defined under a name, so the whole stays linear in the size of the graph.

mod algebra;
mod operations;
mod term;

use crate::graph::{Graph, Id, Op, deeper};
use term::Term;

/// A longer formula gets a line of its own.
const LONGEST: usize = 72;

/// Definitions such as `t1 = sin(x)`, and then the formula of each output. `inputs` names the inputs.
pub fn formulas(graph: &Graph, inputs: &[String]) -> (Vec<String>, Vec<String>) {
    let name = |at: usize| inputs.get(at).cloned().unwrap_or_else(|| format!("input{at}"));
    let names = &mut Names { taken: inputs, next: 1 };
    Writer::write(graph, (0..graph.inputs().len()).map(|at| Term::atom(name(at))).collect(), names)
}

struct Names<'a> {
    taken: &'a [String],
    next: usize,
}

impl Names<'_> {
    fn fresh(&mut self) -> String {
        loop {
            let name = format!("t{}", self.next);
            self.next += 1;
            if !self.taken.contains(&name) {
                return name;
            }
        }
    }
}

struct Writer<'a, 'n> {
    graph: &'a Graph,
    inputs: Vec<Term>,
    names: &'a mut Names<'n>,
    terms: Vec<Term>,
    definitions: Vec<String>,
}

impl Writer<'_, '_> {
    fn write(graph: &Graph, inputs: Vec<Term>, names: &mut Names) -> (Vec<String>, Vec<String>) {
        let uses = uses(graph);
        let mut writer = Writer { graph, inputs, names, terms: Vec::new(), definitions: Vec::new() };
        for id in graph.ids() {
            let term = match uses[id.index()] {
                0 => Term::atom(String::new()),
                uses => {
                    let term = writer.term(id);
                    let is_result = uses == 1 && graph.outputs().contains(&id);
                    if uses > 1 || (term.text.len() > LONGEST && !is_result) {
                        writer.named(term)
                    } else {
                        term
                    }
                }
            };
            writer.terms.push(term);
        }
        let mut results: Vec<_> = graph.outputs().iter().map(|&id| writer.whole(id).text).collect();
        if let [result] = &mut results[..]
            && let Some(text) =
                writer.definitions.last().and_then(|last| last.strip_prefix(&format!("{result} = ")))
        {
            *result = text.into();
            writer.definitions.pop();
        }
        (writer.definitions, results)
    }

    fn named(&mut self, term: Term) -> Term {
        if term.is_plain() {
            return term;
        }
        let name = self.names.fresh();
        self.definitions.push(format!("{name} = {}", term.text));
        Term { narrow: term.narrow, ..Term::atom(name) }
    }

    /// The term of a node, spelled with its full shape.
    fn whole(&self, id: Id) -> Term {
        let (term, shape) = (&self.terms[id.index()], &self.graph.ty(id).shape);
        match (term.narrow, term.text.as_str()) {
            (false, _) => term.clone(),
            (true, "0") => Term::call("zeros", [format!("{shape:?}")]),
            (true, "1") => Term::call("ones", [format!("{shape:?}")]),
            (true, text) => Term::call("broadcast_to", [text.into(), format!("{shape:?}")]),
        }
    }

    /// The body of a branch or a loop, as a block.
    fn block(&mut self, body: &Graph, inputs: Vec<Term>) -> String {
        let (mut lines, results) = deeper(|| Writer::write(body, inputs, self.names));
        lines.push(if let [only] = &results[..] {
            only.clone()
        } else {
            format!("({})", results.join(", "))
        });
        match &lines[..] {
            [only] if !only.contains('\n') => format!("{{ {only} }}"),
            _ => format!("{{\n    {}\n}}", lines.join("\n").replace('\n', "\n    ")),
        }
    }
}

/// How often each node's text would be written. `x * x` and `x + x` write theirs once.
fn uses(graph: &Graph) -> Vec<usize> {
    let mut uses = vec![0; graph.len()];
    graph.outputs().iter().for_each(|id| uses[id.index()] += 1);
    for id in graph.ids().rev() {
        let node = graph.node(id);
        if uses[id.index()] > 0 {
            let once = matches!(node.op, Op::Binary(op) if operations::merges_equal_operands(op))
                && node.args[0] == node.args[1];
            node.args.iter().skip(usize::from(once)).for_each(|arg| uses[arg.index()] += 1);
        }
    }
    uses
}
