//! Gets a region's results to their destinations, where it can by computing them there in the first place.

use hashbrown::HashMap;

use super::Writer;
use crate::loops::{Atom, Buf, Effect, Home, Place, Step, Use};
use crate::lower::Dest;
use crate::lower::flow::Val;

impl Writer<'_> {
    /// Delivers the arrays and returns the scalars. The region made the buffers from `first` on.
    pub(super) fn deliver(&mut self, results: &[(Val, Dest)], first: Buf) -> Vec<Atom> {
        let in_registers = results.iter().filter(|(_, dest)| *dest == Dest::Register);
        let scalars = in_registers.map(|&(val, _)| self.atom(val)).collect();
        let mut carried = Vec::new();
        for &(val, dest) in results {
            let (Dest::Fresh(to) | Dest::Reused(to)) = dest else { continue };
            let from = self.buffer(val);
            match dest {
                _ if from == to => {}
                Dest::Fresh(_) if from >= first => self.move_into(from, to),
                Dest::Fresh(_) => self.copy(from, to),
                _ if from >= first => carried.push((from, to)),
                // It is in the memory of another input, which is about to be overwritten.
                _ => {
                    let aside = self.allocate(val).buf;
                    self.copy(from, aside);
                    carried.push((aside, to));
                }
            }
        }
        let spans = if carried.is_empty() { HashMap::new() } else { self.spans() };
        for (from, to) in carried {
            let early_enough = match (spans.get(&self.program.owner(to)), spans.get(&from)) {
                (Some(&(_, last)), Some(&(start, _))) if last == start => {
                    self.overwrites_in_step(&self.steps[start], from, to)
                }
                (Some(&(_, last)), Some(&(start, _))) => last < start,
                _ => true,
            };
            if early_enough { self.move_into(from, to) } else { self.copy(from, to) }
        }
        scalars
    }

    fn move_into(&mut self, buf: Buf, parent: Buf) {
        self.program.buffer_mut(buf).home = Home::Within { parent, shift: None };
    }

    /// The first and the last step that touch each buffer with memory of its own.
    fn spans(&self) -> HashMap<Buf, (usize, usize)> {
        let mut spans = HashMap::new();
        for (number, step) in self.steps.iter().enumerate() {
            step.all_effects(self.program, &mut |effect| {
                if let Effect::Memory { place, .. } = effect {
                    spans.entry(self.program.owner(place.buf)).or_insert((number, number)).1 = number;
                }
            });
        }
        spans
    }

    /// Whether the step reads each element of `old` only at the point where it sets that element of `new`.
    fn overwrites_in_step(&self, step: &Step, new: Buf, old: Buf) -> bool {
        let mut places: Vec<(&Place, Use, bool)> = Vec::new();
        step.effects(self.program, &mut |effect| {
            if let Effect::Memory { place, how, indexed } = effect {
                places.push((place, how, indexed));
            }
        });
        let of = |buf| {
            places.iter().filter(move |(place, ..)| self.program.owner(place.buf) == self.program.owner(buf))
        };
        let Some(&(target, ..)) = of(new).next() else { return false };
        let same_point = |&(place, how, indexed): &(&Place, Use, bool)| {
            how == Use::Read && !indexed && place.at == target.at
        };
        of(new).count() == 1 && step.overwrites(target) && of(old).all(same_point)
    }
}
