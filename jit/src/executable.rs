//! An image in executable memory.

use std::sync::atomic::AtomicBool;

use gradlift_runtime::{Fault, linalg};
use hashbrown::HashMap;

use crate::frame::{Entry, Frame, Link};
use crate::pages::Pages;
use crate::tasks::{self, Task, Tasks};
use crate::{CompileError, Image, helpers};

/// The size of a page where pages are smallest, for accounting.
const PAGE: usize = 4096;

/// Loaded code. Dropping it frees its pages.
pub struct Executable {
    entry: Entry,
    links: Box<[usize]>,
    functions: Box<[(usize, usize)]>,
    /// The parallel steps, by their functions. The links point into the table, which never changes.
    _tasks: HashMap<usize, Tasks>,
    /// The constants, aligned for any element.
    pool: Vec<u64>,
    shared_bytes: usize,
    block_bytes: usize,
    parallel: bool,
    code_bytes: usize,
    pages: Pages,
}

impl Executable {
    /// Copies the code to executable memory and links it.
    ///
    /// # Safety
    /// The image came from [`compile`](crate::compile) of this version, for a [`Target`](crate::Target) of this CPU.
    pub unsafe fn load(image: &Image) -> Result<Executable, CompileError> {
        let pages = Pages::holding(&image.code)?;
        let word =
            |bytes: &[u8]| u64::from_ne_bytes(std::array::from_fn(|k| bytes.get(k).copied().unwrap_or(0)));
        let pool: Vec<u64> = image.pool.chunks(8).map(word).collect();
        let functions: Box<[_]> =
            image.functions.iter().map(|&(offset, len)| (pages.address() + offset, len)).collect();
        let parallel_step = |link: &Link| {
            let &Link::Tasks(number) = link else { return None };
            // SAFETY: the function of a parallel step was compiled with this signature.
            let run = unsafe { std::mem::transmute::<usize, Task>(functions[number].0) };
            Some((number, Tasks::new(run, image.block_bytes)))
        };
        let tasks: HashMap<usize, Tasks> = image.links.iter().filter_map(parallel_step).collect();
        let address = |link: &Link| match *link {
            Link::Pool => pool.as_ptr() as usize,
            Link::Matmul(slot) => linalg::product_kernel(image.isa, slot) as usize,
            Link::Linalg => linalg::entry_point(image.isa) as usize,
            Link::Parallel => tasks::parallel as *const () as usize,
            Link::Tasks(number) => std::ptr::from_ref(&tasks[&number]) as usize,
            Link::Math(slot) => image.isa.table()[slot],
            Link::InPlace => helpers::in_place as *const () as usize,
            Link::Divide => helpers::divide as *const () as usize,
            Link::Report => helpers::report as *const () as usize,
            Link::Function(number) => functions[number].0,
        };
        Ok(Executable {
            // SAFETY: the first function was compiled with this signature.
            entry: unsafe { std::mem::transmute::<usize, Entry>(functions[0].0) },
            links: image.links.iter().map(address).collect(),
            functions,
            _tasks: tasks,
            pool,
            shared_bytes: image.shared_bytes,
            block_bytes: image.block_bytes,
            parallel: image.parallel,
            code_bytes: image.code.len().next_multiple_of(PAGE),
            pages,
        })
    }

    /// The memory that it keeps: whole pages of code, constants and tables.
    pub fn bytes(&self) -> usize {
        let tables = size_of_val(&*self.pool) + size_of_val(&*self.links) + size_of_val(&*self.functions);
        self.code_bytes + tables + size_of::<Self>()
    }

    /// The address and the length of each function.
    pub fn functions(&self) -> Vec<(usize, usize)> {
        self.functions.to_vec()
    }

    /// Leaves the code mapped when this is dropped, so that no other ever has its addresses.
    pub fn keep_addresses(&self) {
        self.pages.keep();
    }

    /// The scratch memory that a run on this many threads needs.
    pub fn scratch_bytes(&self, threads: usize) -> usize {
        let workers = if self.parallel { threads } else { 1 };
        self.shared_bytes.saturating_add(self.block_bytes.saturating_mul(workers))
    }

    /// Runs the kernel.
    ///
    /// # Safety
    /// `buffers` has a pointer for each input and then each output, to a dense row-major array of the graph's
    /// type, aligned to its element. Outputs overlap nothing and may be uninitialised. `scratch` has
    /// `scratch_bytes(threads)` bytes aligned to 64, with any contents. `threads` is at least 1.
    #[inline]
    pub unsafe fn run(
        &self,
        buffers: *const *mut u8,
        scratch: *mut u8,
        threads: usize,
        cancel: &AtomicBool,
    ) -> Result<(), Fault> {
        let mut frame = Frame::new(threads, cancel);
        // SAFETY: the caller vouches for the memory, and the links are this code's own.
        match unsafe { (self.entry)(buffers, scratch, self.links.as_ptr(), &mut frame) } {
            0 => Ok(()),
            // SAFETY: a run that fails has written the whole report.
            _ => Err(unsafe { frame.report.assume_init() }.into()),
        }
    }
}
