//! Memory between two pages that fault when touched.

use region::{Allocation, Protection};

/// What fills the pages around a buffer, and a buffer that has not been written. As a float it is NaN, and as
/// an index or a truth value it is out of range.
const FILLER: u64 = 0x7FF8_A5A5_7FF8_A5A5;

/// Where a buffer lies in its pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Its first byte follows a guard page.
    Start,
    /// Its last byte is as close before a guard page as its alignment lets it be.
    End,
    /// It has its alignment and no better.
    Unaligned,
}

/// A buffer that shows a stray access: one that reaches a guard page ends the process, and
/// [`is_contained`](Guarded::is_contained) finds a write that falls short of that.
pub struct Guarded {
    mapping: Allocation,
    /// The length of the pages between the guards.
    inner: usize,
    /// Where the buffer starts in them.
    offset: usize,
    len: usize,
}

impl Guarded {
    /// `len` bytes aligned to `align`, which read as NaN.
    pub fn new(len: usize, align: usize, placement: Placement) -> Guarded {
        let page = region::page::size();
        let inner = (len + align).next_multiple_of(page);
        let offset = match placement {
            Placement::Start => 0,
            Placement::End => (inner - len) / align * align,
            Placement::Unaligned => align,
        };
        let mapping = region::alloc(inner + 2 * page, Protection::NONE).expect("pages can be mapped");
        let mut guarded = Guarded { mapping, inner, offset, len };
        guarded.protect(Protection::READ_WRITE);
        // SAFETY: the pages were just made writable, and nothing else points to them.
        unsafe { std::slice::from_raw_parts_mut(guarded.pages().cast::<u64>(), inner / 8) }.fill(FILLER);
        guarded
    }

    /// A read-only copy of `bytes`.
    pub fn holding(bytes: &[u8], align: usize, placement: Placement) -> Guarded {
        let mut guarded = Guarded::new(bytes.len(), align, placement);
        // SAFETY: the buffer is new, writable and as long as the bytes.
        unsafe { guarded.address().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        guarded.protect(Protection::READ);
        guarded
    }

    /// The first byte of the buffer.
    pub fn address(&self) -> *mut u8 {
        self.pages().wrapping_add(self.offset)
    }

    /// What the buffer holds.
    pub fn bytes(&self) -> &[u8] {
        &self.contents()[self.offset..][..self.len]
    }

    /// Whether the rest of its pages are as they were.
    pub fn is_contained(&self) -> bool {
        let (contents, filler) = (self.contents(), FILLER.to_ne_bytes());
        let untouched = |range: std::ops::Range<usize>| {
            let words = range.start.next_multiple_of(8).min(range.end)..range.end / 8 * 8;
            let mut edges = (range.start..words.start).chain(words.end.max(words.start)..range.end);
            edges.all(|at| contents[at] == filler[at % 8])
                && contents
                    .get(words)
                    .is_none_or(|words| words.as_chunks().0.iter().all(|word| *word == filler))
        };
        untouched(0..self.offset) && untouched(self.offset + self.len..self.inner)
    }

    fn contents(&self) -> &[u8] {
        // SAFETY: the pages are readable and initialised for as long as the mapping lives.
        unsafe { std::slice::from_raw_parts(self.pages(), self.inner) }
    }

    fn pages(&self) -> *mut u8 {
        self.mapping.as_ptr::<u8>().cast_mut().wrapping_add(region::page::size())
    }

    fn protect(&mut self, protection: Protection) {
        // SAFETY: the pages are this buffer's own, and nothing borrows them.
        unsafe { region::protect(self.pages(), self.inner, protection) }.expect("pages can be protected");
    }
}
