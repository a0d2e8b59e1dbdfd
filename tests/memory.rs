//! What calls allocate, and what the cache keeps. These need a process of their own: one has an allocator that
//! counts, and the other changes the cache's limit.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use gradlift::prelude::*;
use gradlift::{ErrorKind, Result, cache};

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
    /// This thread's requests of more bytes than this are refused.
    static LARGEST: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// Each test has the cache to itself.
static ALONE: Mutex<()> = Mutex::new(());

struct Counting;

// SAFETY: it hands each request to the system's allocator, or refuses it.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        if layout.size() > LARGEST.get() { std::ptr::null_mut() } else { unsafe { System.alloc(layout) } }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(address, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn allocations(f: impl FnOnce() -> Result<()>) -> Result<usize> {
    let before = ALLOCATIONS.get();
    f().map(|()| ALLOCATIONS.get() - before)
}

#[test]
fn a_warm_kernel_allocates_nothing() -> Result<()> {
    let _alone = ALONE.lock();
    let x = vec![0.5; 300];
    let (mut value, mut gradient) = (0.0, x.clone());
    for scale in [|| constant(2.0), || parameter(2.0), || parameter([2.0; 100]).log().sum()] {
        let loss = move |x: Tensor| scan(|c, x| ((c * x).sin() + scale(), ()), ones(()), x.softmax(0)).0;
        let kernel = jit(value_and_grad(loss)).compile(&x)?;
        let mut scratch = kernel.scratch()?;
        assert!(kernel.scratch_bytes() > 0);
        assert_eq!(allocations(|| kernel.run(&x, (&mut value, &mut gradient), &mut scratch))?, 0);
    }
    Ok(())
}

#[test]
fn work_that_is_done_once_is_compiled_only_if_it_is_long_and_only_once() -> Result<()> {
    let _alone = ALONE.lock();
    let compilations = |len: usize, level: f64| -> Result<u64> {
        let before = cache::stats().misses;
        jit(|x: Tensor| (x * parameter(vec![level; len]).lgamma()).sin().sum()).call(1.0)?;
        Ok(cache::stats().misses - before)
    };
    assert_eq!([compilations(501, 3.0)?, compilations(50_001, 3.0)?, compilations(50_001, 4.0)?], [1, 2, 0]);

    let entries = cache::stats().entries;
    assert!(jit(|x: Tensor| x.at(parameter(vec![9_i64; 50_001])).sum()).call([0.0; 9]).is_err());
    assert_eq!(cache::stats().entries, entries);

    // The short work does not copy the long data beside it.
    let long = Array::from(vec![1.0; 1 << 20]);
    let kernel =
        jit(|x: Tensor| (x * parameter(&long)).max() + parameter([4.0; 100]).sqrt().sum()).compile(1.0)?;
    assert!(!kernel.graph().contains("sqrt"));
    LARGEST.set(1 << 20);
    let result = kernel.call(1.0);
    LARGEST.set(usize::MAX);
    assert_eq!(result?[0].item()?, 201.0);
    Ok(())
}

#[test]
fn a_cached_call_allocates_only_its_large_results() -> Result<()> {
    let _alone = ALONE.lock();
    let f = jit(value_and_grad_wrt(|x: Tensor, y: Tensor| (x.sin() * y).sum(), arg::All));
    for _ in 0..20 {
        f.call((1.0, [2.0; 3]))?;
    }
    f.call((1.0, [2.0; 30]))?;
    assert_eq!(allocations(|| f.call((1.0, [2.0; 3])).map(drop))?, 0);
    assert!(allocations(|| f.call((1.0, [2.0; 30])).map(drop))? > 0);
    Ok(())
}

#[test]
fn memory_that_cannot_be_had_is_an_error() -> Result<()> {
    let _alone = ALONE.lock();
    let wide = jit(|x: Tensor| x.broadcast_to(1 << 24));
    let long = jit(grad(|x: Tensor| repeat(1 << 24, Tensor::sin, x)));
    LARGEST.set(1 << 26);
    let kinds = [wide.call(1.0), long.call(1.0)].map(|result| result.map_err(|error| error.kind()));
    LARGEST.set(usize::MAX);
    assert_eq!(kinds, [Err(ErrorKind::OutOfMemory), Err(ErrorKind::OutOfMemory)]);
    Ok(())
}

#[test]
fn a_program_too_large_for_memory_is_an_error_while_it_is_traced() -> Result<()> {
    let _alone = ALONE.lock();
    let data = Array::from_fn([4 << 20], |i| i as f32)?;
    let long = jit(|x: Tensor| repeat(2, |c| (0..1_000_000).fold(c, |c, _| c.sin()), x));
    let heavy = jit(|x: Tensor| x * constant(&data));
    LARGEST.set(20 << 20);
    let kinds = [long.call(1.0), heavy.call(1f32)].map(|result| result.map_err(|error| error.kind()));
    LARGEST.set(usize::MAX);
    assert_eq!(kinds, [Err(ErrorKind::OutOfMemory), Err(ErrorKind::OutOfMemory)]);
    assert_eq!(jit(|x: Tensor| x + 1).call(1.0)?.item()?, 2.0);
    Ok(())
}

#[test]
fn a_function_does_not_defeat_the_bound_on_the_cache() -> Result<()> {
    let _alone = ALONE.lock();
    let (limit, traces) = (cache::stats().limit, AtomicUsize::new(0));
    let counted = |x: Tensor| {
        traces.fetch_add(1, Ordering::Relaxed);
        x.sum()
    };
    let f = jit(counted).with(Options::new().backend(Backend::Interp));
    let held = f.compile([0.0; 0])?;
    cache::set_limit(20_000);
    for len in 1..=100 {
        assert_eq!(f.call(vec![1.0; len])?.item()?, len as f64);
        assert!(cache::stats().bytes <= 20_000);
    }
    f.call(vec![1.0; 100])?;
    assert_eq!(traces.load(Ordering::Relaxed), 101);
    f.call([1.0])?;
    assert_eq!(traces.load(Ordering::Relaxed), 102, "the function kept evicted code");
    assert_eq!(held.call([0.0; 0])?, [Array::from(0.0)]);

    // What the cache has no room for is still not compiled at every call.
    cache::set_limit(0);
    (0..3).try_for_each(|_| f.call([1f32]).map(drop))?;
    assert_eq!((traces.load(Ordering::Relaxed), cache::stats().entries), (103, 0));
    cache::set_limit(limit);
    Ok(())
}

#[test]
fn a_constant_is_kept_once_however_many_branches_read_it() -> Result<()> {
    let _alone = ALONE.lock();
    let data = Array::from_fn([20_000], |i| i as f64)?;
    let bytes = |branches: usize| -> Result<usize> {
        let before = cache::stats().bytes;
        let f = jit(|x: Tensor| {
            let shared = constant(&data);
            // Each also makes the constant again, and casts it.
            let side = |x| shared.at(x) + constant(&data).cast(DType::F32).at(x).cast(DType::F64) - x + 1;
            (0..branches).fold(x, |x, _| cond(x.ge(0), || side(x), || x))
        });
        assert_eq!(f.call(0.0)?.item()?, branches as f64);
        Ok(cache::stats().bytes - before)
    };
    let one = bytes(1)?;
    assert!(bytes(30)? < 2 * one);
    Ok(())
}

#[test]
fn a_sparse_kernel_allocates_nothing() -> Result<()> {
    let _alone = ALONE.lock();
    let (x, mut values) = (vec![0.5; 300], vec![0.0; 599]);
    let kernel = jit(sparse_hessian(|x: Tensor| (x.at(1..) - x.at(..-1)).square().sum())).compile(&x)?;
    let mut scratch = kernel.scratch()?;
    assert_eq!(allocations(|| kernel.run(&x, &mut values[..], &mut scratch))?, 0);
    assert_eq!(values[..3], [2.0, -2.0, 4.0]);
    Ok(())
}

#[test]
fn a_pattern_too_large_for_memory_is_an_error() {
    let _alone = ALONE.lock();
    let x = vec![0.5; 20_000];
    let dense: [fn(Tensor) -> Tensor; 3] = [|x| x * x.sum(), |x| x.cumsum(0), |x| x.outer(x).sum_axis(0)];
    LARGEST.set(1 << 28);
    let errors = dense.map(|f| jit(sparse_jacobian(f)).compile(&x).err());
    LARGEST.set(usize::MAX);
    for error in errors.map(Option::unwrap) {
        let text = error.to_string();
        assert!(error.kind() == ErrorKind::OutOfMemory && text.contains("20000 unknowns"), "{text}");
        assert!(text.contains(file!()), "{text}");
    }
}
