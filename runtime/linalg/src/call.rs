//! How a routine that has a descriptor is called, from generated code and from the interpreter.

use std::marker::PhantomData;

use crate::cpu::Cpu;
use crate::descriptor::{Linalg, SYMBOL_WORDS};
use crate::matmul::{Portable, Simd};
use crate::view::View;

/// The most axes of one problem.
const MAX_RANK: usize = 4;

/// Where the problems of one operand lie. Each is dense and in row-major order.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The shape of one problem.
    pub shape: Vec<usize>,
    /// The elements from one problem to the next, which may be zero or negative.
    pub stride: isize,
}

/// All that is known of a call before it runs. The results follow each other in one dense array.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The routine, which takes operands of these shapes and this precision.
    pub kind: Linalg,
    /// Whether the elements are `f32`.
    pub single: bool,
    /// The number of problems.
    pub batch: usize,
    /// The layout of each operand.
    pub operands: Vec<Layout>,
}

/// A machine word of the record that [`run`] takes.
#[derive(Clone, Copy, Debug)]
pub enum Word {
    /// This number.
    Number(usize),
    /// The most threads to use. The result's bits do not depend on it.
    Threads,
    /// The address of this operand's first problem.
    Operand(usize),
    /// The address of the results.
    Result,
    /// The address of [`Plan::workspace`] bytes, aligned to 64.
    Workspace,
}

/// The start of a record. An [`Operand`] for each operand follows it.
#[repr(C)]
struct Header {
    symbol: [usize; SYMBOL_WORDS],
    single: usize,
    batch: usize,
    threads: usize,
    result: *mut u8,
    /// The elements of one problem's result.
    result_len: usize,
    workspace: *mut u8,
    workspace_bytes: usize,
    operands: usize,
}

#[repr(C)]
struct Operand {
    first: *const u8,
    stride: isize,
    /// Filled up with ones.
    shape: [usize; MAX_RANK],
}

fn padded(shape: &[usize]) -> [usize; MAX_RANK] {
    std::array::from_fn(|axis| shape.get(axis).copied().unwrap_or(1))
}

fn count(shape: &[usize]) -> usize {
    shape.iter().fold(1, |count, &extent| count.saturating_mul(extent))
}

impl Plan {
    fn shapes(&self) -> Vec<&[usize]> {
        self.operands.iter().map(|operand| &operand.shape[..]).collect()
    }

    /// The bytes of working memory, or `usize::MAX` if that overflows.
    pub fn workspace(&self) -> usize {
        self.kind.workspace(&self.shapes()).saturating_mul(size_of::<f64>())
    }

    /// The words of the record that [`run`] takes.
    pub fn record(&self) -> Vec<Word> {
        use Word::Number;
        let result = self.kind.result(&self.shapes()).expect("the routine takes these operands");
        let mut words = Vec::from(self.kind.symbol().map(Number));
        words.extend([Number(self.single.into()), Number(self.batch), Word::Threads]);
        words.extend([Word::Result, Number(count(&result)), Word::Workspace, Number(self.workspace())]);
        words.push(Number(self.operands.len()));
        for (number, operand) in self.operands.iter().enumerate() {
            words.extend([Word::Operand(number), Number(operand.stride as usize)]);
            words.extend(padded(&operand.shape).map(Number));
        }
        words
    }
}

/// The operands of one problem.
#[derive(Clone, Copy)]
pub(crate) struct Operands<'a, T> {
    /// Each is valid for elements of type `T` while this lives, and is not written.
    all: &'a [Operand],
    problem: usize,
    element: PhantomData<&'a T>,
}

impl<'a, T> Operands<'a, T> {
    pub fn len(self) -> usize {
        self.all.len()
    }

    pub fn shape(self, number: usize) -> [usize; MAX_RANK] {
        self.all[number].shape
    }

    pub fn elements(self, number: usize) -> &'a [T] {
        let Operand { first, stride, shape } = self.all[number];
        match count(&shape) {
            0 => &[],
            // SAFETY: the invariant of `all`. The pointer of an empty operand may be anything, but this is not empty.
            len => unsafe {
                std::slice::from_raw_parts(first.cast::<T>().offset(self.problem as isize * stride), len)
            },
        }
    }
}

impl<'a> Operands<'a, f64> {
    pub fn matrix(self, number: usize) -> View<'a> {
        let [rows, columns, ..] = self.shape(number);
        View::new(self.elements(number), rows, columns)
    }
}

/// Runs a routine. It does not panic or write to its operands, and it does not allocate, except that a thread keeps
/// a buffer for large products.
///
/// # Safety
/// `record` holds the words of a [`Plan::record`]. Its addresses are valid for the plan's sizes, and the results and
/// the workspace overlap nothing.
pub unsafe extern "C" fn run(record: *const usize) {
    let header = record.cast::<Header>();
    // SAFETY: `Plan::record` lays out a header and then its operands, and the rest is the caller's promise.
    unsafe { dispatch(&*header, std::slice::from_raw_parts(header.add(1).cast(), (*header).operands)) }
}

/// Runs one problem on row-major elements, each with its shape, and gives the same result as [`run`].
///
/// # Errors
/// The bytes that could not be allocated.
///
/// # Panics
/// If the routine does not take these shapes, or the elements do not fill them.
pub fn evaluate(kind: Linalg, operands: &[(&[f64], &[usize])]) -> Result<Vec<f64>, usize> {
    let zeros = |len: usize| {
        let mut zeros = Vec::new();
        zeros.try_reserve_exact(len).map_err(|_| len.saturating_mul(size_of::<f64>()))?;
        zeros.resize(len, 0.0);
        Ok::<Vec<f64>, usize>(zeros)
    };
    let shapes: Vec<&[usize]> = operands.iter().map(|operand| operand.1).collect();
    let mut result = zeros(count(&kind.result(&shapes).expect("the routine takes these operands")))?;
    let mut workspace = zeros(kind.workspace(&shapes))?;
    let header = Header {
        symbol: kind.symbol(),
        single: 0,
        batch: 1,
        threads: 1,
        result: result.as_mut_ptr().cast(),
        result_len: result.len(),
        workspace: workspace.as_mut_ptr().cast(),
        workspace_bytes: size_of_val(&workspace[..]),
        operands: operands.len(),
    };
    let operand = |&(elements, shape): &(&[f64], &[usize])| {
        assert_eq!(elements.len(), count(shape), "the elements fill the shape");
        Operand { first: elements.as_ptr().cast(), stride: 0, shape: padded(shape) }
    };
    // SAFETY: each address is that of a slice of the stated length, and the two that are written are new.
    unsafe { dispatch(&header, &operands.iter().map(operand).collect::<Vec<_>>()) };
    Ok(result)
}

/// Needs what [`run`] does.
unsafe fn dispatch(header: &Header, operands: &[Operand]) {
    #[cfg(target_arch = "x86_64")]
    if crate::matmul::avx2::available() {
        // SAFETY: the caller's promises, and the CPU has these instructions.
        return unsafe { run_batch::<crate::matmul::avx2::Double>(header, operands) };
    }
    // SAFETY: the caller's promises.
    unsafe { run_batch::<Portable<f64, 2>>(header, operands) }
}

/// Needs what [`run`] does, and the CPU to have the instructions of `V`.
unsafe fn run_batch<V: Simd<Real = f64>>(header: &Header, all: &[Operand]) {
    let (kind, len) = (Linalg::from_symbol(header.symbol), header.result_len);
    if len == 0 {
        return;
    }
    // SAFETY: the caller's promises.
    unsafe {
        let cpu = Cpu::<V>::new(header.threads);
        let workspace = std::slice::from_raw_parts_mut(header.workspace.cast(), header.workspace_bytes / 8);
        for problem in 0..header.batch {
            let out = std::slice::from_raw_parts_mut(header.result.cast::<f64>().add(problem * len), len);
            kind.evaluate(cpu, Operands { all, problem, element: PhantomData }, out, workspace);
        }
    }
}
