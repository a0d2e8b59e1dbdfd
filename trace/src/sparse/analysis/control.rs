//! Branches and loops. Both sides of a branch count, unless constants decide it.
//!
//! A loop is followed step by step for as long as it is known to run, so that each step reads its own rows. The rest
//! of it is summed up by carries that hold after any number of steps.

use gradlift_runtime::headroom;

use super::Analysis;
use super::fact::{Fact, Mixture};
use super::facts::{FEW, Facts};
use crate::graph::{Loop, Op, Range};

/// A loop that has this many more steps than its arrays have elements cannot give each a row of its own.
const SPARE_STEPS: usize = 1 << 16;
/// Sets that still grow after so many rounds are taken to reach each other, which saves a round for each element.
const MOST_ROUNDS: usize = 64;

type Steps = std::ops::Range<usize>;

impl Analysis {
    pub(super) fn control(&mut self, op: &Op, mut args: Vec<Facts>) -> Vec<Facts> {
        match op {
            Op::Cond(cond) => match *args.remove(0).at(0) {
                Fact::Known(holds) => self.run(if holds != 0 { &cond.then } else { &cond.otherwise }, args),
                _ => {
                    let then = self.run(&cond.then, args.clone());
                    let sides = then.into_iter().zip(self.run(&cond.otherwise, args));
                    let both = sides.zip(cond.then.output_types());
                    both.map(|((ours, theirs), ty)| ours.or(&theirs, &mut self.sets, ty.elem)).collect()
                }
            },
            Op::Loop(looped) => {
                self.loops += 1;
                let results = self.repeat(looped, args);
                self.loops -= 1;
                results
            }
            Op::Call(call) => self.run(&call.body, args),
            _ => unreachable!("{op:?} has no body"),
        }
    }

    /// The next carries, and the rows.
    fn step(&mut self, looped: &Loop, step: Fact, carries: Vec<Facts>, others: &[Facts]) -> [Vec<Facts>; 2] {
        let inputs = std::iter::once(Facts::uniform(1, step)).chain(carries).chain(others.iter().cloned());
        let mut carries = self.run(&looped.body, inputs.collect());
        let rows = carries.split_off(looped.carries);
        carries.iter_mut().for_each(Facts::tidy);
        [carries, rows]
    }

    fn repeat(&mut self, looped: &Loop, mut args: Vec<Facts>) -> Vec<Facts> {
        let body = &looped.body;
        let stacked = (body.outputs().len() > looped.carries).then_some(looped.capacity);
        let most_followed =
            args.iter().map(Facts::len).chain(stacked).fold(SPARE_STEPS, usize::saturating_add);
        let others = args.split_off(1 + looped.carries);
        let trips = if let Fact::Known(trips) = *args.remove(0).at(0) { Some(trips as usize) } else { None };
        let reads_step = body.ids().any(|id| body.node(id).op == Op::Input(0));
        let (mut carries, mut stacks) = (args, vec![Vec::new(); body.outputs().len() - looped.carries]);

        let mut taken = 0;
        let has_ended = loop {
            let goes_on = if looped.guarded { carries[0].at(0) } else { &Fact::Known(1) };
            match goes_on {
                _ if trips == Some(taken) => break true,
                Fact::Known(0) => break true,
                Fact::Known(_) if trips.is_some() && taken < most_followed => {}
                _ => break false,
            }
            let before = (!reads_step && taken.is_power_of_two()).then(|| carries.clone());
            let rows;
            [carries, rows] = self.step(looped, Fact::Known(taken as u64), carries, &others);
            stack(&mut stacks, &rows);
            taken += 1;
            if before
                .is_some_and(|before| before.iter().zip(&carries).all(|(a, b)| self.changes(a, b).is_empty()))
            {
                break false;
            }
        };
        let rows = if has_ended {
            let row = |&id| Facts::uniform(body.ty(id).count(), Fact::Known(0));
            body.outputs()[looped.carries..].iter().map(row).collect()
        } else {
            self.summarise(looped, taken..trips.unwrap_or(looped.capacity), &mut carries, others)
        };
        if taken < looped.capacity {
            stack(&mut stacks, &rows);
        }
        let steps = if has_ended { Some(taken) } else { trips.filter(|_| !looped.guarded) };
        let steps = Facts::uniform(1, steps.map_or(Fact::Unknown, |steps| Fact::Known(steps as u64)));
        let whole =
            |(stack, row): (_, &Facts)| Facts::repeating(looped.capacity * row.len(), stack, row.len());
        carries.into_iter().chain(stacks.into_iter().zip(&rows).map(whole)).chain([steps]).collect()
    }

    /// As [`Analysis::settle`], with a stand-in for each large set where the loop is small. Comparing such sets would
    /// make a scan quadratic that has a Newton iteration in each step.
    fn summarise(
        &mut self,
        looped: &Loop,
        steps: Steps,
        carries: &mut [Facts],
        mut others: Vec<Facts>,
    ) -> Vec<Facts> {
        if looped.body.output_types().any(|ty| ty.count() > FEW) {
            return self.settle(looped, steps, carries, &others);
        }
        let mut stand_ins = self.sets.stand_ins();
        for facts in carries.iter_mut().chain(&mut others).filter(|facts| facts.len() <= FEW) {
            facts.replace_sets(|set| stand_ins.hide(&mut self.sets, set));
        }
        let mut rows = self.settle(looped, steps, carries, &others);
        for facts in carries.iter_mut().chain(&mut rows) {
            facts.replace_sets(|set| stand_ins.reveal(&mut self.sets, set));
        }
        stand_ins.retire(&mut self.sets);
        rows
    }

    /// Widens the carries until they hold after any number of the `steps`, and gives what holds of each one's rows.
    fn settle(&mut self, looped: &Loop, steps: Steps, carries: &mut [Facts], others: &[Facts]) -> Vec<Facts> {
        let (step, mut rounds) = (Fact::within(Range(steps.start as i128, steps.end as i128 - 1)), 0);
        loop {
            let [nexts, rows] = self.step(looped, step.clone(), carries.to_vec(), others);
            let mut is_settled = true;
            for ((carry, next), ty) in carries.iter_mut().zip(nexts).zip(looped.body.output_types()) {
                let mut wider = next.or(carry, &mut self.sets, ty.elem);
                let changes = self.changes(carry, &wider);
                if changes.is_empty() {
                    continue;
                }
                if rounds >= MOST_ROUNDS {
                    let mut all = Mixture::new(ty.elem);
                    changes.iter().for_each(|&position| all.add(wider.at(position)));
                    let all = all.finish(&mut self.sets);
                    changes.iter().for_each(|&position| wider.set(position, all.clone()));
                }
                (*carry, is_settled) = (wider, false);
            }
            rounds += 1;
            if is_settled || rounds >= steps.len() {
                return rows;
            }
        }
    }

    /// The positions of which the two say different things.
    fn changes(&mut self, before: &Facts, after: &Facts) -> Vec<usize> {
        let mut positions = before.differences(after);
        positions.retain(|&position| !self.sets.agree(before.at(position), after.at(position)));
        positions
    }
}

fn stack(stacks: &mut [Vec<Fact>], rows: &[Facts]) {
    for (stack, row) in stacks.iter_mut().zip(rows) {
        if stack.len() + row.len() > stack.capacity() {
            headroom::ensure((stack.len() + row.len()).saturating_mul(4 * size_of::<Fact>()));
        }
        stack.extend(row.iter().cloned());
    }
}
