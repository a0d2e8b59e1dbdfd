//! How a routine that has a descriptor is called, from generated code and from the interpreter.

use std::marker::PhantomData;

use gradlift_math::Isa;

use crate::cpu::Cpu;
use crate::descriptor::{Linalg, SYMBOL_WORDS};
use crate::isa::with_vectors;
use crate::matmul::Simd;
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

/// A machine word of the record that the [`entry_point`] takes.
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

    /// The words of the record that the [`entry_point`] takes.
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

/// The function that runs a routine with this instruction set. It does not panic or write to its operands, and it
/// does not allocate, except for the factors of a sparse solve, a printed line, and what a thread keeps: buffers for
/// large products, and the plans of Fourier transforms.
///
/// Its argument must hold the words of a [`Plan::record`], whose addresses are valid for the plan's sizes. The
/// results and the workspace must overlap nothing.
pub fn entry_point(isa: Isa) -> unsafe extern "C" fn(*const usize) {
    with_vectors!(isa, run)
}

/// Needs what [`entry_point`] says, and the CPU to have the instructions of `S` and `D`.
unsafe extern "C" fn run<S: Simd<Real = f32>, D: Simd<Real = f64>>(record: *const usize) {
    let header = record.cast::<Header>();
    // SAFETY: `Plan::record` lays out a header and then its operands, and the rest is the caller's promise.
    unsafe {
        dispatch::<S, D>(&*header, std::slice::from_raw_parts(header.add(1).cast(), (*header).operands))
    }
}

/// Runs one problem on row-major elements, each with its shape, and gives the same result as the [`entry_point`].
///
/// # Errors
/// The bytes that could not be allocated.
///
/// # Panics
/// If the routine does not take these shapes, or the elements do not fill them.
pub fn evaluate(isa: Isa, kind: Linalg, operands: &[(&[f64], &[usize])]) -> Result<Vec<f64>, usize> {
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
    let operands: Vec<Operand> = operands.iter().map(operand).collect();
    // SAFETY: each address is that of a slice of the stated length, the two that are written are new, and the CPU has
    // the instructions.
    unsafe { with_vectors!(isa, dispatch(&header, &operands)) };
    Ok(result)
}

/// Needs what [`run`] does.
unsafe fn dispatch<S: Simd<Real = f32>, D: Simd<Real = f64>>(header: &Header, all: &[Operand]) {
    // SAFETY: the caller's promises, for the element type that it names.
    unsafe {
        match header.single {
            1 => run_batch::<S>(header, all, Linalg::evaluate_single),
            _ => run_batch::<D>(header, all, Linalg::evaluate),
        }
    }
}

/// Needs what [`run`] does, with elements of the type of `V`.
unsafe fn run_batch<V: Simd>(
    header: &Header,
    all: &[Operand],
    evaluate: impl Fn(Linalg, Cpu<V>, Operands<'_, V::Real>, &mut [V::Real], &mut [f64]),
) {
    let (kind, len) = (Linalg::from_symbol(header.symbol), header.result_len);
    if len == 0 {
        return;
    }
    // SAFETY: the caller's promises.
    unsafe {
        let cpu = Cpu::<V>::new(header.threads);
        let workspace = std::slice::from_raw_parts_mut(header.workspace.cast(), header.workspace_bytes / 8);
        for problem in 0..header.batch {
            let out = std::slice::from_raw_parts_mut(header.result.cast::<V::Real>().add(problem * len), len);
            evaluate(kind, cpu, Operands { all, problem, element: PhantomData }, out, workspace);
        }
    }
}
