//! What generated code may touch, and how its pages are mapped.

use gradlift::prelude::*;
use gradlift_generator::{Guarded, Placement};

/// The buffer as elements.
///
/// # Safety
/// It is writable and aligned for `T`, and any bits are a `T`.
unsafe fn elements<T>(buffer: &mut Guarded) -> &mut [T] {
    // SAFETY: the caller's promise, and the buffer is borrowed exclusively.
    unsafe { std::slice::from_raw_parts_mut(buffer.address().cast(), buffer.bytes().len() / size_of::<T>()) }
}

#[test]
fn a_kernel_runs_on_slices_that_have_only_their_elements_alignment() -> gradlift::Result<()> {
    let f = jit(|x: Tensor, n: Tensor| (x * x + 1.0, x.cast(DType::F64).exp(), n.flip(0) * 3));
    for len in [0, 1, 3, 9, 17, 31, 67, 1027] {
        let kernel = f.compile((vec![0f32; len], vec![0i64; len]))?;
        for placement in [Placement::Start, Placement::End, Placement::Unaligned] {
            let mut buffers = [4, 8, 4, 8, 8].map(|size| Guarded::new(len * size, size, placement));
            let [x, n, square, exp, triple] = &mut buffers;
            // SAFETY: each buffer was made for elements of that size.
            let (x, square, exp) =
                unsafe { (elements::<f32>(x), elements::<f32>(square), elements::<f64>(exp)) };
            // SAFETY: so were these.
            let (n, triple) = unsafe { (elements::<i64>(n), elements::<i64>(triple)) };
            (0..len).for_each(|k| (x[k], n[k]) = (k as f32 / 64.0, k as i64));
            kernel.run((&*x, &*n), (&mut *square, &mut *exp, &mut *triple), &mut kernel.scratch()?)?;
            for k in 0..len {
                assert_eq!((square[k], triple[k]), (x[k] * x[k] + 1.0, 3 * (len - 1 - k) as i64));
                assert!((exp[k] / f64::from(x[k]).exp() - 1.0).abs() < 1e-15);
            }
            assert!(buffers.iter().all(Guarded::is_contained));
        }
    }
    Ok(())
}

#[test]
fn a_write_beside_a_buffer_is_seen() {
    for (placement, beside) in [(Placement::Start, 12), (Placement::End, -1), (Placement::Unaligned, -4)] {
        let buffer = Guarded::new(12, 4, placement);
        assert!(buffer.is_contained());
        assert!(buffer.bytes().as_chunks().0.iter().all(|&word| f32::from_ne_bytes(word).is_nan()));
        // SAFETY: on that side, the buffer's writable pages go on.
        unsafe { buffer.address().offset(beside).write(0) };
        assert!(!buffer.is_contained());
    }
}

#[cfg(target_os = "linux")]
mod mappings {
    use std::sync::atomic::{AtomicBool, Ordering};

    use super::*;

    /// The addresses and the permissions of each mapping of this process.
    fn mappings() -> Vec<(std::ops::Range<usize>, String)> {
        let parse = |line: &str| {
            let (start, rest) = line.split_once('-')?;
            let (end, rest) = rest.split_once(' ')?;
            let address = |text| usize::from_str_radix(text, 16).ok();
            Some((address(start)?..address(end)?, rest.get(..3)?.into()))
        };
        let maps = std::fs::read_to_string("/proc/self/maps").expect("Linux lists the mappings");
        maps.lines().map(|line| parse(line).expect("a mapping")).collect()
    }

    fn permissions(address: usize) -> Option<String> {
        mappings().into_iter().find(|(range, _)| range.contains(&address)).map(|(_, permissions)| permissions)
    }

    #[test]
    fn the_byte_beyond_a_flush_buffer_cannot_be_touched() {
        for (placement, first, beyond) in [(Placement::Start, 0, -1), (Placement::End, 11, 12)] {
            let buffer = Guarded::holding(&[7; 12], 4, placement);
            let at = |offset| permissions(buffer.address().wrapping_offset(offset) as usize);
            assert_eq!((at(first), at(beyond)), (Some("r--".into()), Some("---".into())));
        }
    }

    /// One thread reads the mappings without pause while another compiles, runs and frees kernels.
    #[test]
    fn no_page_is_writable_and_executable() {
        let assert_none = || {
            let both = mappings().into_iter().find(|(_, permissions)| permissions.ends_with("wx"));
            assert_eq!(both, None);
        };
        let done = AtomicBool::new(false);
        std::thread::scope(|threads| {
            threads.spawn(|| {
                while !done.load(Ordering::Relaxed) {
                    assert_none();
                }
            });
            let compiler = threads.spawn(|| {
                for k in 0..100 {
                    let f = jit(move |x: Tensor| x * x + k);
                    assert_eq!(f.call(3.0).and_then(|y| y.item()), Ok(9.0 + f64::from(k)));
                    assert_none();
                    gradlift::cache::clear();
                }
            });
            let outcome = compiler.join();
            done.store(true, Ordering::Relaxed);
            outcome.expect("the kernels ran");
        });
    }
}
