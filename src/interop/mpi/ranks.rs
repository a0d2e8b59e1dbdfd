//! What the ranks say to each other. Every rank learns the same outcome, so all take the same next step.

use std::cell::Cell;
use std::hash::{DefaultHasher, Hasher};

use mpi::collective::{CommunicatorCollectives, Root, SystemOperation};
use mpi::topology::{Communicator, SimpleCommunicator};

use crate::{Error, ErrorKind, Result};

/// The kinds of error that a caller may act on, in the order of their numbers in a message. Any other arrives as the first.
const KINDS: [ErrorKind; 12] = {
    use ErrorKind::*;
    [
        Other,
        Shape,
        Type,
        Index,
        DivideByZero,
        TooManySteps,
        Derivative,
        Limit,
        OutOfMemory,
        Cancelled,
        NotFinite,
        Value,
    ]
};

/// Before its numbers, a message counts the ranks that failed, that are leaving and that have ended a job, and has a hash of the point.
const FAILED: usize = 0;
const LEAVING: usize = 1;
const CONCLUDING: usize = 2;
const POINT: usize = 3;
const HEADER: usize = 4;

/// How an error begins that the ranks have agreed on.
const ON_RANK: &str = "on rank ";
const OUTLASTED: &str = "another rank has ended its run before this one";

pub(super) struct Ranks<'a> {
    world: &'a SimpleCommunicator,
    /// How many numbers each sum has, while all ranks still take part.
    len: Cell<Option<usize>>,
}

fn left() -> Error {
    Error::new(ErrorKind::Other, "another rank has dropped its share of the sum, so it has no total")
}

impl<'a> Ranks<'a> {
    pub fn new(world: &'a SimpleCommunicator) -> Ranks<'a> {
        Ranks { world, len: Cell::new(None) }
    }

    pub fn is_first(&self) -> bool {
        self.world.rank() == 0
    }

    fn gathered(&self, own: u64) -> Vec<u64> {
        let mut all = vec![0; self.world.size() as usize];
        self.world.all_gather_into(&own, &mut all[..]);
        all
    }

    /// This rank's outcome, unless any has an error. Then it is that of the lowest such rank.
    pub fn agree<T>(&self, own: Result<T>) -> Result<T> {
        let mut text = own.as_ref().err().map_or(Vec::new(), |error| {
            let kind = KINDS.iter().position(|&kind| kind == error.kind()).unwrap_or(0);
            [&[kind as u8], error.to_string().as_bytes()].concat()
        });
        let lengths = self.gathered(text.len() as u64);
        let Some(rank) = lengths.iter().position(|&len| len > 0) else { return own };
        text.resize(lengths[rank] as usize, 0);
        self.world.process_at_rank(rank as i32).broadcast_into(&mut text[..]);
        let kind = KINDS.get(usize::from(text[0])).copied().unwrap_or(ErrorKind::Other);
        let message = String::from_utf8_lossy(&text[1..]);
        Err(Error::new(
            kind,
            if message.starts_with(ON_RANK) { message.into() } else { format!("{ON_RANK}{rank}: {message}") },
        ))
    }

    /// The lowest rank whose value is not that of rank 0.
    pub fn dissenter(&self, own: u64) -> Option<usize> {
        let all = self.gathered(own);
        all.iter().position(|&value| value != all[0])
    }

    pub fn total(&self, own: u64) -> u64 {
        self.gathered(own).iter().sum()
    }

    /// From now on the ranks add up this many numbers at a time, until one is dropped.
    pub fn begin(&self, len: usize) {
        self.len.set(Some(len));
    }

    /// The sum of each rank's message, but with 1 for the hash if the points differ. One rank adds and tells the others,
    /// because an all-reduce need not give each the same bits.
    fn exchange(&self, own: &[f64]) -> Vec<f64> {
        let (root, mut sums) = (self.world.process_at_rank(0), vec![0.0; own.len()]);
        if self.is_first() {
            root.reduce_into_root(own, &mut sums[..], SystemOperation::sum());
            sums[POINT] = f64::from(sums[POINT] != own[POINT] * f64::from(self.world.size()));
        } else {
            root.reduce_into(own, SystemOperation::sum());
        }
        root.broadcast_into(&mut sums[..]);
        sums
    }

    /// The sums of the numbers that `fill` writes on each rank, all at the same point.
    pub fn sum(&self, point: &[f64], fill: impl FnOnce(&mut [f64]) -> Result<()>) -> Result<Vec<f64>> {
        let mut own = vec![0.0; HEADER + self.len.get().ok_or_else(left)?];
        let (outcome, mut hasher) = (fill(&mut own[HEADER..]), DefaultHasher::new());
        point.iter().for_each(|x| hasher.write_u64(x.to_bits()));
        // A sum of these is exact.
        (own[FAILED], own[POINT]) = (outcome.is_err().into(), (hasher.finish() as u32).into());
        let mut sums = self.exchange(&own);
        if sums[LEAVING] > 0.0 {
            self.len.set(None);
            return Err(left());
        } else if sums[CONCLUDING] > 0.0 {
            return Err(Error::new(ErrorKind::Other, OUTLASTED));
        } else if sums[FAILED] > 0.0 {
            self.agree(outcome)?;
        } else if sums[POINT] > 0.0 {
            return Err(Error::new(ErrorKind::Other, "the ranks asked for the sum at different points"));
        }
        sums.drain(..HEADER);
        Ok(sums)
    }

    /// The outcome of a job that has asked for many sums. A rank that has failed alone, between two of them, tells the
    /// others, and goes on telling them until all have given up.
    #[cfg(feature = "sampling")]
    pub fn conclude<T>(&self, outcome: Result<T>) -> Result<T> {
        let Some(len) = self.len.get() else { return outcome.and(Err(left())) };
        let mut own = vec![0.0; HEADER + len];
        own[CONCLUDING] = 1.0;
        loop {
            let sums = self.exchange(&own);
            if sums[LEAVING] > 0.0 {
                self.len.set(None);
                return outcome.and(Err(left()));
            } else if sums[CONCLUDING] == f64::from(self.world.size()) {
                // The ranks that were only told to stop have no error of their own.
                let was_stopped = outcome.as_ref().is_err_and(|error| error.message() == OUTLASTED);
                let outcome = self.agree(if was_stopped { Ok(outcome) } else { outcome.map(Ok) })?;
                return self.agree(outcome);
            }
        }
    }
}

/// A rank that goes, for whatever reason, answers one more sum, so that those which ask for it do not wait for ever.
impl Drop for Ranks<'_> {
    fn drop(&mut self) {
        if let Some(len) = self.len.get().filter(|_| !mpi::environment::is_finalized()) {
            let mut own = vec![0.0; HEADER + len];
            own[LEAVING] = 1.0;
            self.exchange(&own);
        }
    }
}
