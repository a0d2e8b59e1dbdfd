//! Where an array keeps its elements.

use std::any::Any;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Array, element_count};
use crate::dtype::with_element;
use crate::{DType, Element, Result, out_of_memory};

/// Room for the elements of a small array.
pub type Words = [u64; 4];

#[derive(Clone)]
pub(super) enum Storage {
    Inline(Words),
    Shared(Arc<dyn Buffer>),
}

/// A `Vec` of any element type.
pub(super) trait Buffer: Any + Send + Sync {
    fn address(&self) -> *const u8;
    fn address_mut(&mut self) -> *mut u8;
    fn duplicate(&self) -> Arc<dyn Buffer>;
    /// # Safety
    /// The first `len` elements of the capacity have been written.
    unsafe fn assume_written(&mut self, len: usize);
}

impl<E: Element> Buffer for Vec<E> {
    fn address(&self) -> *const u8 {
        self.as_ptr().cast()
    }

    fn address_mut(&mut self) -> *mut u8 {
        self.as_mut_ptr().cast()
    }

    fn duplicate(&self) -> Arc<dyn Buffer> {
        Arc::new(self.clone())
    }

    unsafe fn assume_written(&mut self, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.set_len(len) }
    }
}

fn exclusive(buffer: &mut Arc<dyn Buffer>) -> &mut dyn Buffer {
    if Arc::get_mut(buffer).is_none() {
        *buffer = buffer.duplicate();
    }
    Arc::get_mut(buffer).expect("a fresh copy is not shared")
}

impl Storage {
    pub fn from_slice<E: Element>(elements: &[E]) -> Storage {
        if size_of_val(elements) > size_of::<Words>() {
            return Storage::Shared(Arc::new(elements.to_vec()));
        }
        let mut words = Words::default();
        // SAFETY: the elements fit in `words`, which is aligned for every element type.
        unsafe { words.as_mut_ptr().cast::<E>().copy_from_nonoverlapping(elements.as_ptr(), elements.len()) };
        Storage::Inline(words)
    }

    pub fn from_vec<E: Element>(elements: Vec<E>) -> Storage {
        if size_of_val(&elements[..]) > size_of::<Words>() {
            Storage::Shared(Arc::new(elements))
        } else {
            Storage::from_slice(&elements)
        }
    }

    #[inline]
    pub fn address(&self) -> *const u8 {
        match self {
            Storage::Inline(words) => words.as_ptr().cast(),
            Storage::Shared(buffer) => buffer.address(),
        }
    }

    /// The address of elements that no clone shares.
    #[inline]
    pub fn address_mut(&mut self) -> *mut u8 {
        match self {
            Storage::Inline(words) => words.as_mut_ptr().cast(),
            Storage::Shared(buffer) => exclusive(buffer).address_mut(),
        }
    }

    /// Moves out a `Vec<E>` that no clone shares. The array must then be dropped unread.
    pub fn take_vec<E: Element>(&mut self) -> Option<Vec<E>> {
        let Storage::Shared(buffer) = self else { return None };
        (Arc::get_mut(buffer)? as &mut dyn Any).downcast_mut().map(std::mem::take)
    }
}

/// An array whose elements are yet to be written.
pub struct Blank(Array);

impl Blank {
    /// Reserves the memory without touching it.
    pub fn new(dtype: DType, shape: &[usize]) -> Result<Blank> {
        let count = element_count(shape).unwrap_or(usize::MAX);
        let bytes = count.saturating_mul(dtype.size());
        let storage = if bytes <= size_of::<Words>() {
            Storage::Inline(Words::default())
        } else {
            with_element!(dtype, E => {
                let mut elements = Vec::<E>::new();
                elements.try_reserve_exact(count).map_err(|_| out_of_memory(bytes))?;
                crate::prefer_huge_pages(elements.as_mut_ptr().cast(), bytes);
                Storage::Shared(Arc::new(elements))
            })
        };
        Ok(Blank(Array { dtype, shape: SmallVec::from_slice(shape), storage }))
    }

    /// Where to write the elements. It is valid until the blank moves.
    pub fn address(&mut self) -> *mut u8 {
        self.0.storage.address_mut()
    }

    /// The array.
    ///
    /// # Safety
    /// Every element has been written with a valid value.
    pub unsafe fn finish(mut self) -> Array {
        let len = self.0.len();
        if let Storage::Shared(buffer) = &mut self.0.storage {
            // SAFETY: `new` reserved `len` elements, and the caller wrote them.
            unsafe { exclusive(buffer).assume_written(len) };
        }
        self.0
    }

    /// The small array whose elements are the first bytes of `words`.
    ///
    /// # Safety
    /// The elements fit in `words` and are valid.
    #[inline(always)]
    pub unsafe fn small(dtype: DType, shape: &[usize], words: &Words) -> Array {
        // A load that is wider than the store before it has to wait, so a scalar is read as one word.
        if shape.is_empty() && dtype.size() <= size_of::<u64>() {
            return Array { dtype, shape: SmallVec::new(), storage: Storage::Inline([words[0], 0, 0, 0]) };
        }
        Array { dtype, shape: SmallVec::from_slice(shape), storage: Storage::Inline(*words) }
    }
}
