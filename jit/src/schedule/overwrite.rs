//! Lets a nest write a result over an operand that nothing reads afterwards. That memory is in the cache already.

use hashbrown::HashMap;

use crate::loops::{Buf, Effect, Home, Place, Program, Step, Use};

/// Shorter rows may be transposed in registers, which needs memory that the nest leaves as it is.
const LEAST_ROW: usize = 32;

/// The first and the last step that touch each buffer with memory of its own.
pub fn spans(program: &Program, steps: &[Step]) -> HashMap<Buf, (usize, usize)> {
    let mut spans = HashMap::new();
    for (number, step) in steps.iter().enumerate() {
        step.all_effects(program, &mut |effect| {
            if let Effect::Memory { place, .. } = effect {
                spans.entry(program.owner(place.buf)).or_insert((number, number)).1 = number;
            }
        });
    }
    spans
}

/// Whether the step reads each element of `old` only at the point where it sets that element of `new`.
pub fn overwrites_in_step(program: &Program, step: &Step, new: Buf, old: Buf) -> bool {
    let mut places: Vec<(&Place, Use, bool)> = Vec::new();
    step.effects(program, &mut |effect| {
        if let Effect::Memory { place, how, indexed } = effect {
            places.push((place, how, indexed));
        }
    });
    let of = |buf| places.iter().filter(move |(place, ..)| program.owner(place.buf) == program.owner(buf));
    let Some(&(target, ..)) = of(new).next() else { return false };
    let same_point =
        |&(place, how, indexed): &(&Place, Use, bool)| how == Use::Read && !indexed && place.at == target.at;
    of(new).count() == 1 && step.overwrites(target) && of(old).all(same_point)
}

/// Moves the results of the program's outermost nests, in bands or not, into their operands.
pub fn reuse_operands(program: &mut Program, steps: &[Step]) {
    let whole = spans(program, steps);
    for (number, step) in steps.iter().enumerate() {
        let members = match step {
            Step::Band(band) => &band.steps[..],
            Step::Nest(_) => std::slice::from_ref(step),
            _ => continue,
        };
        let inside = spans(program, members);
        for (position, member) in members.iter().enumerate() {
            let Step::Nest(nest) = member else { continue };
            let is_whole = |program: &Program, place: &Place| {
                let (buffer, target) = (program.buffer(place.buf), program.target);
                let is_large = buffer.len.saturating_mul(buffer.elem.size()) > target.cache_bytes
                    && nest.extents.last().is_some_and(|&row| row >= LEAST_ROW);
                // A scatter may read its indices after the other stores of its point.
                buffer.elem.is_float()
                    && buffer.home == Home::Scratch
                    && (is_large || target.is_eager)
                    && *place == Place::dense(place.buf, &nest.extents)
            };
            for new in nest.stores.iter().map(|store| &store.access.place) {
                if !is_whole(program, new) || (whole[&new.buf].0, inside[&new.buf].0) != (number, position) {
                    continue;
                }
                let kind = |buf| (program.buffer(buf).elem, program.buffer(buf).len);
                let mut operands = nest.loads().map(|load| &load.place);
                // Another member of a band may read any of the operand at any block.
                let dying = operands.find(|old| {
                    is_whole(program, old)
                        && kind(old.buf) == kind(new.buf)
                        && (whole[&old.buf].1, inside[&old.buf]) == (number, (position, position))
                        && nest
                            .loads()
                            .all(|load| load.place.buf == old.buf || program.owner(load.place.buf) != old.buf)
                        && overwrites_in_step(program, member, new.buf, old.buf)
                });
                if let Some(old) = dying {
                    program.buffer_mut(new.buf).home = Home::Within { parent: old.buf, shift: None };
                }
            }
        }
    }
}
