//! The first generated programs.

use std::collections::BTreeSet;

use gradlift_generator::{Notes, Program, assert_passes, graph_of, listing, shrink};
use gradlift_trace::graph::Graph;

fn programs(seeds: std::ops::Range<u64>) -> impl Iterator<Item = Program> {
    seeds.map(Program::from_seed).filter(|program| !program.is_huge())
}

/// The name of each op in the graph and its bodies, and that of each element type.
fn vocabulary(graph: &Graph, words: &mut BTreeSet<String>) {
    for id in graph.ids() {
        let op = &graph.node(id).op;
        words.extend([op.name(), format!("{:?}", graph.ty(id).elem)]);
        op.bodies().for_each(|body| vocabulary(body, words));
    }
}

#[test]
fn generated_programs_keep_every_law() {
    let notes: Vec<Notes> = programs(0..200).map(|program| assert_passes(&program)).collect();
    let count = |holds: fn(&Notes) -> bool| notes.iter().filter(|notes| holds(notes)).count();
    // Laws that are passed over for lack of a finite result would test nothing.
    assert!(count(|notes| notes.compares_modes) >= 50);
    assert!(count(|notes| notes.matches_differences) >= 25);
    assert!(count(|notes| notes.resists_poison) >= 50);
    assert!(count(|notes| notes.compares_sparse) >= 50);
    assert!(count(|notes| notes.precomputes) >= 30);
    assert!((1..30).contains(&count(|notes| notes.faults)));
    assert!(count(|notes| notes.needs_leeway) < 50);
}

#[test]
fn generated_programs_use_every_op() {
    const WANTED: &str = "F32 F64 I64 Bool const literal zero basis iota select cast index \
        neg abs sqrt floor ceil not add sub mul div max min copy_sign lt le eq ne and or xor shl shr \
        exp expm1 log log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh sigmoid softplus \
        erf erfc erf_inv lgamma digamma polygamma pow atan2 hypot \
        reduce_sum reduce_max reduce_min cumsum matmul \
        cholesky solve solve_lower solve_upper lstsq det log_det reshape permute broadcast slice concat \
        eigh svd qr argsort fft fft_transposed rfft rfft_transposed \
        update_set update_add gather scatter_set scatter_add cond loop checkpoint custom_jvp custom_vjp \
        sparse_solve stop_gradient settle barrier";
    let mut missing: BTreeSet<String> = WANTED.split(' ').map(String::from).collect();
    for program in programs(0..10_000) {
        let mut words = BTreeSet::new();
        vocabulary(&graph_of(&program).expect("it is well typed"), &mut words);
        missing.retain(|word| !words.contains(word));
        if missing.is_empty() {
            return;
        }
    }
    panic!("no program has {missing:?}");
}

#[test]
fn a_program_is_its_bytes() {
    for program in (0..500).map(Program::from_seed) {
        assert_eq!(program.to_string().parse(), Ok(program));
    }
}

#[test]
fn a_long_program_shrinks_to_what_matters() {
    let matters = |program: &Program| listing(program).contains("cumsum");
    let lines = |program: &Program| listing(program).lines().count();
    let long = programs(0..1000).find(|program| matters(program) && (40..80).contains(&lines(program)));
    let short = shrink(&long.expect("some program is such"), matters);
    assert!(matters(&short) && lines(&short) < 12, "{}", listing(&short));
}
