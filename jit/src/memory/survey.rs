//! Finds when each buffer is alive, and which registers pass between functions.

use crate::loops::{Buf, Effect, Home, Program, Step};

/// The first and the last moment of something. Each step is a moment.
#[derive(Clone, Copy)]
pub struct Lifetime(pub usize, pub usize);

/// A loop, a band or a fork, and the one around it. The steps inside it do not run just once and in turn.
struct Repetition {
    during: Lifetime,
    is_band: bool,
    outer: Option<usize>,
}

/// One task of a fork.
pub struct Task {
    pub during: Lifetime,
    /// That of the whole fork.
    pub fork: Lifetime,
}

/// Where a step is.
#[derive(Clone, Copy, Default)]
struct Position {
    function: u32,
    /// If any thread may run it, the function of the task or chunk that it is in.
    task: Option<u32>,
    around: Option<usize>,
}

/// Where a register is defined, and how far from there it is read.
#[derive(Clone, Copy, Default)]
pub struct Register {
    home: Position,
    pub leaves_function: bool,
    leaves_task: bool,
}

impl Register {
    /// Whether only the thread that defines it reads it, while others may run.
    pub fn is_threads_own(&self) -> bool {
        self.home.task.is_some() && !self.leaves_task
    }
}

pub struct Survey<'p> {
    program: &'p Program,
    now: usize,
    repetitions: Vec<Repetition>,
    /// For each buffer, its lifetime and the innermost repetitions at the two ends of it.
    lives: Vec<Option<(Lifetime, [Option<usize>; 2])>>,
    functions: u32,
    pub registers: Vec<Register>,
    /// In the order of their moments.
    pub tasks: Vec<Task>,
    pub parallel: bool,
}

impl<'p> Survey<'p> {
    pub fn of(program: &'p Program) -> Survey<'p> {
        let mut survey = Survey {
            program,
            now: 0,
            repetitions: Vec::new(),
            lives: vec![None; program.buffers.len()],
            functions: 0,
            registers: vec![Register::default(); program.regs.len()],
            tasks: Vec::new(),
            parallel: false,
        };
        survey.walk(&program.steps, Position::default(), false);
        survey
    }

    /// The position in a function of its own that `step` calls from here, if it makes one.
    fn inside(&mut self, step: &Step, here: Position) -> Position {
        if !step.is_parallel() && !matches!(step, Step::Function(_) | Step::Straight(_)) {
            return here;
        }
        self.functions += 1;
        Position {
            function: self.functions,
            task: step.is_parallel().then_some(self.functions).or(here.task),
            ..here
        }
    }

    /// Steps that may run in any order are `simultaneous`.
    fn walk(&mut self, steps: &[Step], here: Position, simultaneous: bool) {
        for step in steps {
            self.now += usize::from(!simultaneous);
            self.parallel |= step.is_parallel();
            let (mut inner, mut reads) = (self.inside(step, here), Vec::new());
            step.effects(self.program, &mut |effect| match effect {
                Effect::Reads(reg) => reads.push(reg),
                Effect::Defines(reg) => self.registers[reg.0 as usize].home = inner,
                Effect::Memory { place, .. } => {
                    let life = &mut self.lives[self.program.owner(place.buf).0 as usize];
                    let (lifetime, ends) =
                        life.get_or_insert((Lifetime(self.now, self.now), [here.around; 2]));
                    (lifetime.1, ends[1]) = (self.now, here.around);
                }
            });
            let (start, first_task) = (self.now, self.tasks.len());
            let repeats = matches!(step, Step::Band(_) | Step::Loop(_) | Step::Fork(_)).then(|| {
                let is_band = matches!(step, Step::Band(_));
                self.repetitions.push(Repetition {
                    during: Lifetime(start, start),
                    is_band,
                    outer: here.around,
                });
                self.repetitions.len() - 1
            });
            inner.around = repeats.or(here.around);
            for body in step.bodies() {
                let first = self.now + 1;
                self.walk(body, inner, matches!(step, Step::Straight(_)));
                if let Step::Fork(_) = step {
                    let during = Lifetime(first, self.now);
                    self.tasks.push(Task { during, fork: during });
                    inner = self.inside(step, inner);
                }
            }
            let during = Lifetime(start, self.now);
            repeats.into_iter().for_each(|repetition| self.repetitions[repetition].during = during);
            if let Step::Fork(_) = step {
                self.tasks[first_task..].iter_mut().for_each(|task| task.fork = during);
            }
            // Only now are the registers that a body hands back defined.
            for reg in reads {
                let register = &mut self.registers[reg.0 as usize];
                register.leaves_function |= register.home.function != here.function;
                register.leaves_task |= register.home.task != here.task;
            }
        }
    }

    /// A buffer lives through each loop or fork that it enters or leaves. It lives through each band that touches it,
    /// unless it holds one block, because other blocks, perhaps on other threads, are at other steps.
    pub fn lifetime(&self, buf: Buf) -> Option<Lifetime> {
        let (touched, ends) = self.lives[buf.0 as usize]?;
        let mut life = touched;
        for mut next in ends.into_iter().filter(|_| self.program.buffer(buf).home != Home::Block) {
            while let Some(Repetition { during, is_band, outer }) =
                next.map(|number| &self.repetitions[number])
            {
                if *is_band || touched.0 < during.0 || touched.1 > during.1 {
                    life = Lifetime(life.0.min(during.0), life.1.max(during.1));
                }
                next = *outer;
            }
        }
        Some(life)
    }

    /// The number of the task that all of this lifetime is in.
    pub fn task_of(&self, life: Lifetime) -> Option<usize> {
        let number = self.tasks.partition_point(|task| task.during.0 <= life.0).checked_sub(1)?;
        (life.1 <= self.tasks[number].during.1).then_some(number)
    }
}
