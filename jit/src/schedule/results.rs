//! Gets a region's results to their destinations, where it can by computing them there in the first place.

use hashbrown::HashMap;

use super::Writer;
use super::overwrite::{overwrites_in_step, spans};
use crate::loops::{Atom, Buf, Home};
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
        let spans = if carried.is_empty() { HashMap::new() } else { spans(self.program, &self.steps) };
        for (from, to) in carried {
            let early_enough = match (spans.get(&self.program.owner(to)), spans.get(&from)) {
                (Some(&(_, last)), Some(&(start, _))) if last == start => {
                    overwrites_in_step(self.program, &self.steps[start], from, to)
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
}
