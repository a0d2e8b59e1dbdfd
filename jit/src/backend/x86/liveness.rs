//! When each value is read, and which values a loop should keep in registers.

use std::cmp::Reverse;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::machine::{Class, Item, Selected};
use crate::vector::Value;

/// The positions of a function's items at which values are defined and read.
pub struct Liveness {
    /// For each value, where it is first defined. Constants are there from the start.
    starts: Vec<u32>,
    last_writes: Vec<u32>,
    /// For each value, the positions that have yet to read it, the next one last. A value that a loop reads from
    /// outside is read again by the end of that loop.
    uses: Vec<SmallVec<[u32; 4]>>,
    /// For each loop's start, its end.
    ends: HashMap<u32, u32>,
}

impl Liveness {
    pub fn new(code: &Selected) -> Liveness {
        let mut starts: Vec<u32> =
            code.values.iter().map(|value| value.constant.map_or(u32::MAX, |_| 0)).collect();
        let (mut ends, mut open, mut loops) = (HashMap::new(), Vec::new(), Vec::new());
        let mut last_writes = vec![0; code.values.len()];
        for (position, item) in (0..).zip(&code.items) {
            match (item, item.result()) {
                (Item::Loop { .. }, _) => open.push(position),
                (Item::EndLoop, _) => loops.extend(open.pop().map(|start| (start, position))),
                (_, Some(value)) => {
                    starts[value.index()] = starts[value.index()].min(position);
                    last_writes[value.index()] = position;
                }
                _ => {}
            }
        }
        ends.extend(loops.iter().copied());
        let mut uses = vec![SmallVec::<[u32; 4]>::new(); code.values.len()];
        let mut around: Vec<(u32, u32)> = Vec::new();
        for (position, item) in code.items.iter().enumerate().rev() {
            let position = position as u32;
            match item {
                Item::EndLoop => around.extend(loops.pop()),
                Item::Loop { .. } => drop(around.pop()),
                _ => item.operands(|value| {
                    let uses = &mut uses[value.index()];
                    let later = around
                        .iter()
                        .filter(|(start, _)| starts[value.index()] <= *start)
                        .map(|(_, end)| *end);
                    for position in later.chain([position]) {
                        if uses.last().is_none_or(|&last| position < last) {
                            uses.push(position);
                        }
                    }
                }),
            }
        }
        Liveness { starts, last_writes, uses, ends }
    }

    /// Forgets the uses up to this position, and gives the next.
    pub fn next_use(&mut self, value: Value, position: u32) -> Option<u32> {
        let uses = &mut self.uses[value.index()];
        // The last use stays, for `is_live`.
        while uses.len() > 1 && uses[uses.len() - 1] <= position {
            uses.pop();
        }
        uses.last().copied()
    }

    /// The last position that reads the value, or 0.
    pub fn last_use(&self, value: Value) -> u32 {
        self.uses[value.index()].first().copied().unwrap_or(0)
    }

    /// Whether anything after this position reads the value.
    pub fn is_live(&self, value: Value, position: u32) -> bool {
        self.last_use(value) > position
    }

    /// Whether anything after this position writes the value.
    pub fn changes(&self, value: Value, position: u32) -> bool {
        self.last_writes[value.index()] > position
    }

    /// The values from outside the loop at `start` that should be in registers whenever a turn begins.
    /// The rest of the `registers` of that class are left for the loop's own values.
    pub fn residents(&self, code: &Selected, start: u32, class: Class, registers: usize) -> Vec<Value> {
        let end = self.ends[&start];
        let mut outside: HashMap<Value, (usize, bool)> = HashMap::new();
        let mut dying = vec![0; (end - start) as usize + 1];
        let (mut live, mut pressure, mut weight, mut rare) = (0, 0, 1, 0);
        for position in start + 1..end {
            let item = &code.items[position as usize];
            match item {
                Item::Loop { .. } => weight *= 8,
                Item::EndLoop => weight /= 8,
                Item::If(_) => rare += 1,
                Item::EndIf => rare -= 1,
                _ => {}
            }
            live -= dying[(position - start) as usize];
            let is_outside = |value: Value| self.starts[value.index()] <= start;
            let counts = |value: &Value| rare == 0 && code.values[value.index()].class == class;
            item.operands(|value| {
                if counts(&value) && is_outside(value) {
                    outside.entry(value).or_default().0 += weight;
                }
            });
            match item.result().filter(counts) {
                Some(value) if is_outside(value) => outside.entry(value).or_default().1 = true,
                Some(value) if self.starts[value.index()] == position && self.is_live(value, position) => {
                    dying[(self.uses[value.index()][0] - start) as usize] += 1;
                    live += 1;
                    pressure = pressure.max(live);
                }
                _ => {}
            }
        }
        let mut ranked: Vec<(Value, (usize, bool))> = outside.into_iter().collect();
        ranked.sort_by_key(|&(value, (weight, changes))| {
            (Reverse(weight * if changes { 4 } else { 1 }), value)
        });
        // A value that changes would otherwise wait for its own store at each turn.
        let changing = ranked.iter().take_while(|(_, (_, changes))| *changes).count();
        let count = registers.saturating_sub(pressure + 1).max(changing.min(registers / 2));
        ranked.into_iter().take(count).map(|(value, _)| value).collect()
    }
}
