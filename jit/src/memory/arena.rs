//! Packs requests for memory, so that those whose lifetimes do not overlap share bytes.

use std::collections::{BTreeMap, BTreeSet};

use super::ALIGN;
use super::survey::Lifetime;
use crate::CompileError;

/// The most scratch memory that a kernel may plan for. No address arithmetic can overflow below it.
const MOST_BYTES: usize = 1 << 44;

/// The gaps below the end of an arena.
#[derive(Default)]
struct Gaps {
    by_offset: BTreeMap<usize, usize>,
    by_size: BTreeSet<(usize, usize)>,
}

impl Gaps {
    fn remove(&mut self, offset: usize) -> Option<usize> {
        let size = self.by_offset.remove(&offset)?;
        self.by_size.remove(&(size, offset));
        Some(size)
    }

    /// Removes the gap that ends at `end`, and returns its start, or `end` if there is none.
    fn remove_before(&mut self, end: usize) -> usize {
        let touching = self.by_offset.range(..end).next_back().filter(|&(offset, size)| offset + size == end);
        let start = touching.map_or(end, |(&offset, _)| offset);
        if start < end {
            self.remove(start);
        }
        start
    }

    fn insert(&mut self, offset: usize, size: usize) {
        let end = offset + size + self.remove(offset + size).unwrap_or(0);
        let start = self.remove_before(offset);
        if start < end {
            self.by_offset.insert(start, end - start);
            self.by_size.insert((end - start, start));
        }
    }
}

/// Gives each request the smallest gap that holds it, and returns the end of the arena. A request has its bytes, and
/// the number of its offset.
pub fn allocate(
    mut requests: Vec<(Lifetime, usize, usize)>,
    start: usize,
    offsets: &mut [usize],
) -> Result<usize, CompileError> {
    requests.sort_by_key(|(life, ..)| life.0);
    let (mut gaps, mut live, mut end) = (Gaps::default(), BTreeSet::new(), start);
    for (life, bytes, number) in requests {
        while let Some(&(last, offset, size)) = live.first()
            && last < life.0
        {
            live.pop_first();
            gaps.insert(offset, size);
        }
        let size = bytes.clamp(1, MOST_BYTES + 1).next_multiple_of(ALIGN);
        let offset = match gaps.by_size.range((size, 0)..).next() {
            Some(&(room, offset)) => {
                gaps.remove(offset);
                gaps.insert(offset + size, room - size);
                offset
            }
            None => {
                let offset = gaps.remove_before(end);
                end = offset + size;
                offset
            }
        };
        if end > MOST_BYTES {
            let limit = MOST_BYTES >> 40;
            return Err(CompileError::TooLarge(format!(
                "the kernel needs more than {limit} TiB of scratch memory"
            )));
        }
        offsets[number] = offset;
        live.insert((life.1, offset, size));
    }
    Ok(end)
}
