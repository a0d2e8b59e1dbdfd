//! The kernels for a few fixed numbers of rows, and how they cover any number.
//!
//! The tiles depend on the count alone, and their results are delivered in order, so threads change no bit.

use std::sync::{Mutex, PoisonError};

use gradlift_runtime::{Origin, Raw, threads};
use gradlift_trace::record::TensorType;
use smallvec::SmallVec;

use super::piece::{Column, Piece};
use crate::argument::types_of;
use crate::kernel::{Addresses, gather, located};
use crate::{
    Argument, Array, DType, Error, ErrorKind, Inputs, Kernel, Options, Result, Scratch, Tensor, Tree, arange,
};

/// The heights of the tiles. Halving keeps the calls few. All but the first can leave out rows, by a mask.
const HEIGHTS: [usize; 7] = [4096, 1024, 512, 256, 128, 64, LOWEST];
const LOWEST: usize = 32;
/// The last tile may go back over one in so many of all the rows, or over the lowest height, to save further calls.
const REDONE: usize = 32;
/// The most bytes of the rows of a tile, and of what it writes, unless it is the lowest.
const MOST_BYTES: usize = 4 << 20;
/// The tiles that each thread runs, about, before their results are delivered.
const WAVE: usize = 8;

/// Some rows that one kernel takes.
#[derive(Clone, Copy)]
pub(super) struct Tile {
    kernel: usize,
    pub first: usize,
    /// Less than the height, if there are fewer rows than the lowest tile has.
    pub len: usize,
    /// Its first rows that the tile before it has had.
    redone: usize,
}

/// Memory that is aligned for any element.
type Words = Vec<f64>;

/// The results of one tile, where they are not written in place.
#[derive(Default)]
struct Slot {
    results: Vec<Words>,
    error: Option<Error>,
}

/// The memory of one call.
#[derive(Default)]
struct Workspace {
    /// For each thread.
    scratch: Vec<Mutex<Scratch>>,
    slots: Vec<Mutex<Slot>>,
    /// The rows of a tile that they do not fill.
    padded: Vec<Words>,
}

/// The buffers of one call, all checked.
pub(super) struct Call {
    parameters: Addresses,
    rows: SmallVec<[Column; 4]>,
    pub count: usize,
    /// Where full tiles write, if the results have a row for each row.
    pub results: Option<SmallVec<[Column; 4]>>,
}

// SAFETY: the parameters and the rows are only read, and each tile writes its own rows of the results.
unsafe impl Sync for Call {}

pub(super) struct Tiles {
    pub parameters: Vec<TensorType>,
    pub row: Vec<TensorType>,
    /// Each with its height, from the tallest. They take the parameters, the rows, and the bounds of those that count.
    kernels: Vec<(usize, Kernel)>,
    options: Options,
    threads: usize,
    idle: Mutex<Vec<Workspace>>,
}

fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn owned<T>(mutex: &mut Mutex<T>) -> &mut T {
    mutex.get_mut().unwrap_or_else(PoisonError::into_inner)
}

fn stacked(ty: &TensorType, count: usize) -> TensorType {
    TensorType { dtype: ty.dtype, shape: [count].iter().chain(&ty.shape).copied().collect() }
}

impl Tiles {
    /// `tile` takes the parameters, the rows, and which of them count if that may not be all.
    #[track_caller]
    pub fn new<P, R, Y: Tree>(
        options: &Options,
        (parameters, row): (impl Argument<P>, impl Argument<R>),
        is_mapped: bool,
        tile: impl Fn(P, R, Option<Tensor>) -> Y,
    ) -> Result<Tiles> {
        let (parameter_types, row_types) = (types_of(&parameters)?, types_of(&row)?);
        if row_types.is_empty() {
            return Err(Error::new(ErrorKind::Shape, "a row must have at least one tensor"));
        }
        let (bound_types, example) = (types_of(&(0.0, 0.0))?, (parameters, row, (0.0, 0.0)));
        let compile = |height: usize| {
            let rows = row_types.iter().map(|ty| stacked(ty, height));
            let types = parameter_types.iter().cloned().chain(rows).chain(bound_types.clone()).collect();
            Kernel::trace_as(options, types, &example, |(p, rows, (start, end)): (P, R, (Tensor, Tensor))| {
                let counts = match height {
                    LOWEST => Some(arange(height).ge(start) & arange(height).lt(end)),
                    _ => (height < HEIGHTS[0]).then(|| arange(height).ge(start)),
                };
                tile(p, rows, counts)
            })
        };
        let lowest = compile(LOWEST)?;

        let inputs = lowest.inputs().skip(parameter_types.len()).take(row_types.len());
        let moved = inputs.chain(lowest.outputs().filter(|_| is_mapped));
        let bytes: usize = moved.map(|(dtype, shape)| shape.iter().product::<usize>() * dtype.size()).sum();
        let mut kernels = Vec::new();
        for height in
            HEIGHTS.into_iter().filter(|&height| height > LOWEST && bytes <= MOST_BYTES / (height / LOWEST))
        {
            let kernel = compile(height)?;
            let is_alike = |((dtype, shape), (wanted, like)): ((_, &[usize]), (_, &[usize]))| {
                dtype == wanted && if is_mapped { shape[1..] == like[1..] } else { shape == like }
            };
            if kernel.outputs().len() != lowest.outputs().len()
                || !kernel.outputs().zip(lowest.outputs()).all(is_alike)
            {
                return Err(Error::new(
                    ErrorKind::Shape,
                    "the function gave results of other types when it was traced again",
                ));
            }
            kernels.push((height, kernel));
        }
        kernels.push((LOWEST, lowest));
        let (options, threads) = (options.clone(), options.thread_count());
        Ok(Tiles {
            parameters: parameter_types,
            row: row_types,
            kernels,
            options,
            threads,
            idle: Mutex::default(),
        })
    }

    pub fn lowest(&self) -> &Kernel {
        &self.kernels[self.kernels.len() - 1].1
    }

    pub fn check(&self, parameters: &impl Inputs, rows: &impl Inputs) -> Result<Call> {
        let mut addresses = Addresses::new();
        gather("parameter", &self.parameters, &mut addresses, |note| {
            parameters.lend(&mut |view| note(Raw::of(view)))
        })?;
        let Piece { columns, count } =
            Piece::new("rows", &self.row, |note| rows.lend(&mut |view| note(Raw::of(view))))?;
        let count = count.ok_or_else(|| {
            Error::new(ErrorKind::Shape, "empty rows need a shape, to tell how many there are")
        })?;
        Ok(Call { parameters: addresses, rows: columns, count, results: None })
    }

    /// The tile that goes on from this row.
    fn tile(&self, next: usize, count: usize) -> Tile {
        let (left, heights) = (count - next, || self.kernels.iter().map(|(height, _)| *height));
        let ends = |height: usize| (left..=count.min(left + LOWEST.max(count / REDONE))).contains(&height);
        let kernel = heights().rposition(|height| height < HEIGHTS[0] && ends(height));
        let kernel =
            kernel.or_else(|| heights().position(|height| height <= left)).unwrap_or(self.kernels.len() - 1);
        let len = self.kernels[kernel].0.min(count);
        let redone = len.saturating_sub(left);
        Tile { kernel, first: next - redone, len, redone }
    }

    /// Runs every tile. `deliver` gets, in order, the results of those that have not written them in place.
    ///
    /// # Safety
    /// The buffers of the call are still borrowed, the results exclusively. Those have the rows that the kernels write.
    pub unsafe fn run(&self, call: &Call, mut deliver: impl FnMut(Tile, &[Words])) -> Result<()> {
        let mut workspace = lock(&self.idle).pop().unwrap_or_default();
        // SAFETY: the caller's promises.
        let outcome = unsafe { self.run_waves(call, &mut workspace, &mut deliver) };
        lock(&self.idle).push(workspace);
        outcome
    }

    unsafe fn run_waves(
        &self,
        call: &Call,
        work: &mut Workspace,
        deliver: &mut dyn FnMut(Tile, &[Words]),
    ) -> Result<()> {
        work.scratch.resize_with(self.threads, Mutex::default);
        let (tallest, mut first) = (self.kernels[0].0, 0);
        while first < call.count {
            if self.options.cancel.is_cancelled() {
                return Err(Error::new(ErrorKind::Cancelled, "the run was cancelled"));
            }
            // Threads share out whole tiles if there are enough, and else may share the work inside each.
            let whole = (call.count - first) / tallest;
            let wave =
                if self.threads > 1 && whole >= self.threads { whole.min(WAVE * self.threads) } else { 1 };
            while work.slots.len() < wave {
                let results = self.lowest().outputs().map(|(dtype, shape)| words(dtype, shape));
                work.slots.push(Slot { results: results.collect::<Result<_>>()?, error: None }.into());
            }
            let start = self.tile(first, call.count);
            let tile = |number: usize| Tile { first: start.first + number * tallest, ..start };
            if wave == 1 {
                let (slot, scratch) = (owned(&mut work.slots[0]), owned(&mut work.scratch[0]));
                // SAFETY: the caller's promises.
                slot.error = unsafe {
                    self.run_tile(call, tile(0), self.threads, &mut slot.results, scratch, &mut work.padded)
                }
                .err();
            } else {
                threads::for_each(self.threads, wave, &|number, worker| {
                    let (slot, scratch) =
                        (&mut *lock(&work.slots[number]), &mut *lock(&work.scratch[worker]));
                    // SAFETY: the caller's promises.
                    slot.error = unsafe {
                        self.run_tile(call, tile(number), 1, &mut slot.results, scratch, &mut Vec::new())
                    }
                    .err();
                });
            }
            for (number, slot) in work.slots[..wave].iter_mut().map(owned).enumerate() {
                let tile = tile(number);
                slot.error.take().map_or(Ok(()), |error| Err(among(error, tile)))?;
                if call.results.is_none() || tile.len < LOWEST {
                    deliver(tile, &slot.results);
                }
            }
            first = tile(wave - 1).first + tile(wave - 1).len;
        }
        Ok(())
    }

    unsafe fn run_tile(
        &self,
        call: &Call,
        tile: Tile,
        threads: usize,
        results: &mut [Words],
        scratch: &mut Scratch,
        padded: &mut Vec<Words>,
    ) -> Result<()> {
        let mut addresses = SmallVec::<[*mut u8; 16]>::from_slice(&call.parameters);
        let bounds = [tile.redone as f64, tile.len as f64];
        let is_full = tile.len >= LOWEST;
        if !is_full && padded.is_empty() {
            *padded = self
                .row
                .iter()
                .map(|ty| words(ty.dtype, &stacked(ty, LOWEST).shape))
                .collect::<Result<_>>()?;
        }
        for (number, column) in call.rows.iter().enumerate() {
            let rows = column.at(tile.first);
            // SAFETY: the column has the tile's rows, and the array is a lowest tile of them.
            addresses.push(if is_full { rows } else { unsafe { pad(*column, tile, &mut padded[number]) } });
        }
        addresses.extend(bounds.iter().map(|bound| std::ptr::from_ref(bound).cast_mut().cast()));
        match call.results.as_ref().filter(|_| is_full) {
            Some(columns) => addresses.extend(columns.iter().map(|column| column.at(tile.first))),
            None => addresses.extend(results.iter_mut().map(|words| words.as_mut_ptr().cast())),
        }
        // SAFETY: each buffer has the type that this tile's kernel was compiled for.
        unsafe { self.kernels[tile.kernel].1.run_at(&addresses, threads, scratch) }
    }
}

/// Room for an array of any type.
fn words(dtype: DType, shape: &[usize]) -> Result<Words> {
    Array::zeros([(shape.iter().product::<usize>() * dtype.size()).div_ceil(size_of::<f64>())], DType::F64)?
        .into_vec()
}

/// Fills `to` with the tile's rows, and then with its last. A copy can fail only as that row does.
///
/// # Safety
/// The column has those rows, and `to` has room for [`LOWEST`] of them.
unsafe fn pad(column: Column, tile: Tile, to: &mut Words) -> *mut u8 {
    let to = Column { first: to.as_mut_ptr().cast(), ..column };
    // SAFETY: the caller's promises.
    unsafe {
        to.first.copy_from_nonoverlapping(column.at(tile.first), tile.len * column.row_bytes);
        (tile.len..LOWEST)
            .for_each(|row| to.at(row).copy_from_nonoverlapping(to.at(tile.len - 1), column.row_bytes));
    }
    to.first
}

/// The outcome of tracing, whose error is at the user's call if it arose in the code around their function.
#[track_caller]
pub(super) fn at_call<T>(outcome: Result<T>, file: &str) -> Result<T> {
    let is_ours = |error: &Error| error.location().is_some_and(|place| place.file() == file);
    located(
        outcome
            .map_err(|error| if is_ours(&error) { Error::new(error.kind(), error.message()) } else { error }),
    )
}

/// The error, with the rows that it is from. A row that it names is counted from the first of them.
#[cold]
fn among(error: Error, tile: Tile) -> Error {
    if matches!(error.kind(), ErrorKind::Cancelled | ErrorKind::OutOfMemory) {
        return error;
    }
    let message = format!("{}, among the rows {}..{}", error.message(), tile.first, tile.first + tile.len);
    let origin = error.tag().map(Origin::Tag).or(error.location().map(Origin::Code));
    origin.into_iter().fold(Error::new(error.kind(), message), |error, origin| origin.mark(error))
}
