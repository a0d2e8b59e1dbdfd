//! Gathers long steps that do not depend on each other into the tasks of a fork.
//!
//! A later step joins the one task that it depends on. One that depends on none starts a task if it is long, and else
//! moves before the fork. All others wait until after it. Steps that can fail or print keep their order, so a run has the
//! same fault as without the fork.

use std::collections::VecDeque;

use gradlift_runtime::linalg::Linalg;

use super::cost::{cycles, keeps_its_thread};
use super::footprint::Footprint;
use crate::loops::{Program, Step};

/// The fewest cycles of a task that may repay the hand-over.
const LEAST_CYCLES: usize = 100_000;
/// How many steps are looked at for one fork.
const WINDOW: usize = 4000;
const MOST_TASKS: usize = 64;

/// A step, and what the pass asks of it.
struct Entry {
    step: Step,
    footprint: Footprint,
    starts_a_task: bool,
    keeps_its_thread: bool,
    is_ordered: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Destination {
    Before,
    Task(usize),
    After,
}

/// Makes forks in these steps, and in every body inside them that threads do not already share.
pub fn gather(program: &Program, steps: &mut Vec<Step>) {
    let is_long = |step: &Step| match step {
        Step::Let { .. } | Step::Load { .. } | Step::Store { .. } | Step::Call(_) => false,
        _ => program.target.is_eager || cycles(std::slice::from_ref(step)) >= LEAST_CYCLES,
    };
    if steps.iter().filter(|step| is_long(step)).count() >= 2 {
        let prints =
            |step: &Step| matches!(step, Step::Linalg(call) if matches!(call.plan.kind, Linalg::Print(_)));
        let entry = |step: Step| {
            let keeps_its_thread = keeps_its_thread(&step);
            Entry {
                footprint: Footprint::of(&step, program, None),
                starts_a_task: is_long(&step) && !keeps_its_thread,
                keeps_its_thread,
                is_ordered: step.any(&|step| step.can_fail() || prints(step)),
                step,
            }
        };
        let mut queue: VecDeque<Entry> = steps.drain(..).map(entry).collect();
        while !queue.is_empty() {
            take_next(&mut queue, steps);
        }
    }
    let serial = steps.iter_mut().filter(|step| !step.is_parallel());
    serial.flat_map(Step::control_bodies_mut).for_each(|body| gather(program, body));
}

/// Moves the first step to `steps`, in a fork if others can run beside it.
fn take_next(queue: &mut VecDeque<Entry>, steps: &mut Vec<Step>) {
    let destinations = if queue[0].starts_a_task { plan(queue) } else { Vec::new() };
    if !destinations.contains(&Destination::Task(1)) {
        return steps.extend(queue.pop_front().map(|entry| entry.step));
    }
    let (mut tasks, mut after) = (Vec::<Vec<Step>>::new(), Vec::new());
    for (entry, destination) in queue.drain(..destinations.len()).zip(destinations) {
        match destination {
            Destination::Before => steps.push(entry.step),
            Destination::Task(number) if number == tasks.len() => tasks.push(vec![entry.step]),
            Destination::Task(number) => tasks[number].push(entry.step),
            Destination::After => after.push(entry),
        }
    }
    steps.push(Step::Fork(tasks));
    after.into_iter().rev().for_each(|entry| queue.push_front(entry));
}

/// Where each of the first steps goes.
fn plan(queue: &VecDeque<Entry>) -> Vec<Destination> {
    let window = || queue.iter().take(WINDOW);
    let len = window().rposition(|entry| entry.starts_a_task).map_or(0, |last| last + 1);
    let (mut tasks, mut after) = (Vec::<Footprint>::new(), Footprint::default());
    // Where the last step that is ordered has gone.
    let mut latest = Destination::Before;
    let destination = |entry: &Entry| {
        let mut awaited = (0..tasks.len()).filter(|&task| tasks[task].precedes(&entry.footprint));
        let wanted = match (awaited.next(), awaited.next()) {
            _ if entry.keeps_its_thread || after.precedes(&entry.footprint) => Destination::After,
            (None, _) if !entry.starts_a_task => Destination::Before,
            (None, _) if tasks.len() < MOST_TASKS => Destination::Task(tasks.len()),
            (Some(task), None) => Destination::Task(task),
            _ => Destination::After,
        };
        let destination = match (wanted, latest) {
            _ if !entry.is_ordered => wanted,
            (_, Destination::Before) => wanted,
            // It can as well be the last step of that task.
            (Destination::Before, Destination::Task(_)) => latest,
            (Destination::Task(task), Destination::Task(last)) if task >= last => wanted,
            _ => Destination::After,
        };
        latest = if entry.is_ordered { destination } else { latest };
        match destination {
            Destination::Before => {}
            Destination::Task(task) => {
                tasks.resize_with(tasks.len().max(task + 1), Footprint::default);
                tasks[task].absorb(&entry.footprint);
            }
            Destination::After => after.absorb(&entry.footprint),
        }
        destination
    };
    window().take(len).map(destination).collect()
}
