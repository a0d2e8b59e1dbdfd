//! Divides the members of a band into blocks that fit the first-level cache, and the blocks into chunks for
//! threads. Both depend on the program alone, so a result's bits never depend on the number of threads.

use std::collections::BTreeMap;

use gradlift_trace::graph::{Binary, Elem, Reduction, Scalar};

use super::bands::band_axis;
use super::footprint::row_length;
use crate::loops::{
    Atom, Band, Buf, Calc, Chunks, Effect, Expr, Home, Mode, Nest, Place, Program, Step, identity, points,
};

/// The fewest points that a step does per block, so that starting it costs little beside them.
pub const BLOCK_POINTS: usize = 128;
/// The fewest rows per block for a matrix product, which works on several rows at once.
pub const PRODUCT_ROWS: usize = 64;
/// An array of more bytes than this comes from beyond the second-level cache.
const STREAM_BYTES: usize = 2 << 20;
/// About how far the hardware prefetches such a stream, in bytes.
const PREFETCHED_BYTES: usize = 1 << 10;
/// The estimated cycles of a chunk, and the fewest chunks that repay waking a thread.
const CHUNK_CYCLES: usize = 100_000;
const LEAST_CHUNKS: usize = 6;
pub const MOST_CHUNKS: usize = 32;
/// Where the partial results of the chunks would have more elements than this, there are fewer chunks.
const PARTIALS: usize = 1 << 16;

/// How the members touch one buffer.
pub struct Rows {
    /// The length of a row, if all go row by row alike and name the buffer directly.
    length: Option<usize>,
    /// How many elements one position of the band's axis touches.
    touched: usize,
    uses: usize,
}

/// The steps that do what `members` do: a band with what it needs before and after, or the members as they are.
/// `uses` counts the places in the whole program that name each buffer.
pub fn divide(program: &mut Program, mut members: Vec<Step>, extent: usize, uses: &[usize]) -> Vec<Step> {
    let listed: Vec<&Step> = members.iter().collect();
    let buffers = rows_by_buffer(program, &listed, extent);
    let block = block_rows(program, &listed, &buffers, extent);
    let accumulated = accumulators(&mut members, program, false)
        .iter()
        .map(|(place, _)| program.buffer(place.buf).len)
        .sum();
    let chunk_rows = chunk_rows(&members, extent, block, accumulated);
    // Products alone block their work themselves.
    let alone = members.len() == 1 || members.iter().all(|step| matches!(step, Step::Product(_)));
    if chunk_rows.is_none() && (alone || extent <= block + block / 2) {
        return members;
    }
    shrink(program, &buffers, block, uses);
    let mut chunks = chunk_rows.map(|rows| Chunks {
        count: extent.div_ceil(rows),
        rows,
        number: program.new_reg(Elem::I64),
        setup: Vec::new(),
    });
    let (mut before, mut after) = (Vec::new(), Vec::new());
    let sums: Vec<(&mut Place, Reduction)> = accumulators(&mut members, program, true);
    for (place, kind) in sums {
        match &mut chunks {
            Some(chunks) => after.push(split_accumulator(program, place, kind, chunks)),
            None => before.push(fill(program, place.buf, kind)),
        }
    }
    before.push(Step::Band(Box::new(Band { extent, block, steps: members, chunks })));
    before.extend(after);
    before
}

/// Shrinks the buffers that only the members touch to one block.
pub fn shrink(program: &mut Program, buffers: &BTreeMap<Buf, Rows>, block: usize, uses: &[usize]) {
    for (&buf, rows) in buffers {
        let private =
            uses.get(buf.0 as usize) == Some(&rows.uses) && program.buffer(buf).home == Home::Scratch;
        if let Some(length) = rows.length.filter(|_| private) {
            let buffer = program.buffer_mut(buf);
            (buffer.home, buffer.len) = (Home::Block, block * length);
        }
    }
}

pub fn rows_by_buffer(program: &Program, members: &[&Step], extent: usize) -> BTreeMap<Buf, Rows> {
    let mut buffers = BTreeMap::new();
    for step in members {
        let axis = band_axis(step, program).expect("a member has a band axis");
        step.effects(program, &mut |effect| {
            let Effect::Memory { place, indexed, .. } = effect else { return };
            let owner = program.owner(place.buf);
            let length = row_length(place, step.domain(), axis).filter(|_| !indexed && owner == place.buf);
            let moving = step.domain().iter().zip(&place.at.strides).filter(|(_, stride)| **stride != 0);
            let touched = match place.at.strides[axis] {
                0 => 0,
                _ => length.unwrap_or(moving.fold(1, |n: usize, (&k, _)| n.saturating_mul(k)) / extent),
            };
            let rows = buffers.entry(owner).or_insert(Rows { length, touched, uses: 0 });
            let length = length.filter(|_| length == rows.length);
            *rows = Rows { length, touched: touched.max(rows.touched), uses: rows.uses + 1 };
        });
    }
    buffers
}

/// The rows of a block that fits the first-level cache.
pub fn block_rows(
    program: &Program,
    members: &[&Step],
    buffers: &BTreeMap<Buf, Rows>,
    extent: usize,
) -> usize {
    let bytes =
        buffers.iter().map(|(&buf, rows)| rows.touched.saturating_mul(program.buffer(buf).elem.size()));
    let fitting = program.target.cache_bytes / bytes.fold(0, usize::saturating_add).max(8);
    let widest = members.iter().map(|step| points(step.domain()) / extent).max().unwrap_or(1);
    let products =
        members.iter().any(|step| matches!(step, Step::Product(product) if product.extents.len() == 3));
    let has_math = members.iter().any(|step| matches!(step, Step::Map(_)));
    let fitting = match prefetched_rows(program, buffers) {
        Some(rows) if has_math && !products && program.target.is_widest() => {
            fitting.min(rows.max(BLOCK_POINTS))
        }
        _ => fitting,
    };
    // A block of very wide rows is kept short, so that there are enough blocks to share among threads.
    let rows = fitting.min((CHUNK_CYCLES / 4).div_ceil(widest)).max(BLOCK_POINTS.div_ceil(widest));
    match rows.max(if products { PRODUCT_ROWS } else { 1 }) {
        // A product takes up to eight vectors of rows at a time.
        rows if products && rows >= 2 * PRODUCT_ROWS => rows / PRODUCT_ROWS * PRODUCT_ROWS,
        rows if rows >= 16 => rows / 16 * 16,
        rows => 1 << rows.ilog2(),
    }
}

/// The rows of each streamed input and output that arrive by themselves while the block before is computed. The step
/// that first touches a longer block waits for the rest of it, and math at 512 bits is too quick to hide that.
fn prefetched_rows(program: &Program, buffers: &BTreeMap<Buf, Rows>) -> Option<usize> {
    let row_bytes = buffers.iter().filter_map(|(&buf, rows)| {
        let buffer = program.buffer(buf);
        let streams = buffer.home != Home::Scratch && buffer.len > STREAM_BYTES / buffer.elem.size();
        (streams && rows.touched > 0).then(|| rows.touched.saturating_mul(buffer.elem.size()))
    });
    row_bytes.max().map(|bytes| PREFETCHED_BYTES / bytes)
}

/// The rows of each chunk, if the blocks are independent but for `accumulated` elements, and worth sharing.
fn chunk_rows(members: &[Step], extent: usize, block: usize, accumulated: usize) -> Option<usize> {
    let mut cycles: usize = 0;
    for step in members {
        let eighths = match step {
            Step::Nest(nest) => {
                let collides = nest.stores.iter().any(|store| {
                    let reduces = matches!(store.mode, Mode::Reduce { .. });
                    store.access.index.is_some() || !reduces && store.access.place.at.strides[0] == 0
                });
                if step.can_fail() || collides {
                    return None;
                }
                nest.instructions()
            }
            Step::Map(_) => 24,
            // The library shares a lone product among threads itself.
            Step::Product(product) if members.len() == 1 && product.extents.len() == 3 => return None,
            _ => 1,
        };
        cycles = cycles.saturating_add(points(step.domain()).saturating_mul(eighths) / 8);
    }
    let affordable = cycles / CHUNK_CYCLES.max(accumulated.saturating_mul(32));
    let most = (PARTIALS / accumulated.max(1)).clamp(LEAST_CHUNKS + 2, MOST_CHUNKS);
    let rows = extent.div_ceil(affordable.clamp(1, most)).next_multiple_of(block);
    (affordable >= LEAST_CHUNKS && rows < extent).then_some(rows)
}

/// The places into which the members reduce along the band's axis. With `resume`, the members are changed to
/// continue from what those places hold.
fn accumulators<'s>(
    members: &'s mut [Step],
    program: &Program,
    resume: bool,
) -> Vec<(&'s mut Place, Reduction)> {
    let mut places = Vec::new();
    for step in members {
        let axis = band_axis(step, program).expect("a member has a band axis");
        match step {
            Step::Nest(nest) => {
                for store in nest.stores.iter_mut().filter(|store| store.access.place.at.strides[axis] == 0) {
                    if let Mode::Reduce { kind, fresh } = &mut store.mode {
                        *fresh &= !resume;
                        places.push((&mut store.access.place, *kind));
                    }
                }
            }
            Step::Product(product) if product.c.at.strides[axis] == 0 => {
                product.accumulate |= resume;
                places.push((&mut product.c, Reduction::Sum));
            }
            _ => {}
        }
    }
    places
}

fn fill(program: &Program, buf: Buf, kind: Reduction) -> Step {
    let (len, elem) = (program.buffer(buf).len, program.buffer(buf).elem);
    let start = Expr::Scalar(Atom::Const(identity(kind, elem)));
    Step::Nest(Box::new(Nest {
        auxiliary: true,
        ..Nest::assign(&[len], Place::dense(buf, &[len]), start, elem)
    }))
}

/// Gives each chunk a partial result of its own in place of `accumulator`, and returns the step that combines them.
fn split_accumulator(
    program: &mut Program,
    accumulator: &mut Place,
    kind: Reduction,
    chunks: &mut Chunks,
) -> Step {
    let (len, elem) = (program.buffer(accumulator.buf).len, program.buffer(accumulator.buf).elem);
    // Chunks do not share a cache line.
    let pitch = len.next_multiple_of(64 / elem.size());
    let partials = program.new_buffer(elem, chunks.count * pitch, Home::Scratch);
    let shift = program.new_reg(Elem::I64);
    let own = program.new_buffer(elem, len, Home::Within { parent: partials, shift: Some(shift) });
    let args = [Atom::Reg(chunks.number), Atom::Const(Scalar::I64(pitch as i64))].into();
    chunks
        .setup
        .extend([Step::Let { reg: shift, calc: Calc::Binary(Binary::Mul), args }, fill(program, own, kind)]);

    let mut target = Place::dense(std::mem::replace(&mut accumulator.buf, own), &[1, len]);
    target.at.strides[0] = 0;
    let terms = Expr::Load(Place::dense(partials, &[chunks.count, pitch]).into());
    let mut nest = Nest::assign(&[chunks.count, len], target, terms, elem);
    nest.stores[0].mode = Mode::Reduce { kind, fresh: true };
    Step::Nest(Box::new(Nest { auxiliary: true, ..nest }))
}
