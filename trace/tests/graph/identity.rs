//! Equality, the canonical form, the verifier and Graphviz.

use gradlift_trace::graph::{Binary, Elem, Graph, Op, Site, Type};

use super::{closure, floats, graph};

/// A loop that looks up `table[i / step]`, written at this position.
fn lookups(position: u32, table: [f64; 2]) -> Graph {
    let integer = || Type::scalar(Elem::I64);
    let body = graph([integer(), floats(&[]), integer()], |b, [step, _, i]| {
        b.site = Site::at(position);
        let quotient = b.binary(Binary::Div, i, step);
        b.site = Site::at(position + 1);
        let (table, index) = (b.literal(floats(&[2]), table.map(f64::to_bits).into()), b.index(quotient, 2));
        vec![b.row(table, index)]
    });
    graph([floats(&[]), integer()], |b, [x, i]| {
        let trips = b.integer(3);
        b.looped(trips, &[x], closure(body, &[i]), 3, false)
    })
}

#[test]
fn graphs_are_equal_whatever_their_sites_and_differ_by_any_bit() {
    let [first, moved, other] = [lookups(1, [0.0, 1.0]), lookups(7, [0.0, 1.0]), lookups(1, [-0.0, 1.0])];
    assert!(first == moved && first != other);
    assert_eq!(first.canonical().bytes, moved.canonical().bytes);
    assert_ne!(first.canonical().bytes, other.canonical().bytes);
}

#[test]
fn the_canonical_form_numbers_what_can_fail() {
    let canonical = lookups(7, [0.0, 1.0]).canonical();
    assert_eq!(canonical.sites, [Site::at(7), Site::at(8)]);
    let body = canonical.graph.ids().find_map(|id| canonical.graph.node(id).op.bodies().next()).unwrap();
    let sites: Vec<Site> =
        body.ids().filter(|&id| body.fails_here(id)).map(|id| body.node(id).site).collect();
    assert_eq!(sites, [Site(0), Site(1)]);
}

#[test]
fn the_verifier_names_what_is_wrong() {
    let bad = |op: Op, arity, shape: &[usize]| {
        graph([floats(&[2, 3])], |b, [x]| vec![b.intern(op, &vec![x; arity], floats(shape))])
            .verify()
            .unwrap_err()
    };
    assert_eq!(bad(Op::MatMul, 2, &[2, 3]), "v1: f64[2, 3] = matmul cannot take (f64[2, 3], f64[2, 3])");
    assert!(bad(Op::Binary(Binary::And), 2, &[2, 3]).contains("and"));
    assert!(bad(Op::Reshape, 1, &[5]).contains("reshape"));
    assert!(bad(Op::Permute([0, 0].into()), 1, &[2, 2]).contains("permute"));
    assert!(bad(Op::Get(0), 1, &[]).contains("may not"));
}

#[test]
fn graphviz_draws_a_body_as_a_cluster() {
    let text = lookups(1, [0.0, 1.0]).graphviz();
    assert!(
        text.contains("subgraph cluster_1 {") && text.contains("[label=\"literal[0.0, 1.0]\\nf64[2]\"]"),
        "{text}"
    );
    assert_eq!(text.matches('{').count(), text.matches('}').count());
}
