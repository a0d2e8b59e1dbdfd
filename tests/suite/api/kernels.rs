//! Jitted functions and kernels at run time.

use std::sync::atomic::{AtomicUsize, Ordering};

use gradlift::prelude::*;
use gradlift::{Cancel, ErrorKind, View};

use crate::backends::both;

#[test]
fn a_function_is_traced_once_for_each_signature() {
    both(|options| {
        let traces = AtomicUsize::new(0);
        let counted = |x: Tensor| x.sum() + traces.fetch_add(1, Ordering::Relaxed);
        let f = jit(counted).with(options);
        for _ in 0..40 {
            for len in 0..7 {
                assert_eq!(f.call(vec![1.0; len])?.item()?, 2.0 * len as f64);
            }
            assert_eq!(f.call([1f32])?, Array::from(8f32));
        }
        assert_eq!(traces.load(Ordering::Relaxed), 8);
        Ok(())
    });
}

#[test]
fn closures_of_one_type_keep_their_own_captures() {
    both(|options| {
        for factor in [0.0, -0.0, 2.0] {
            let result = jit(move |x: Tensor| x * factor).with(options).call(1.0)?;
            assert_eq!(result.item()?.to_bits(), f64::to_bits(factor));
        }
        Ok(())
    });
}

#[test]
fn threads_share_a_function_and_a_kernel() {
    both(|options| {
        let f = jit(grad(|x: Tensor| x.powi(2).sum())).with(options);
        let kernel = f.compile([0.0; 9])?;
        let work = |x: f64| {
            let (mut gradient, mut scratch) = ([0.0; 9], Scratch::new());
            for _ in 0..30 {
                kernel.run([x; 9], &mut gradient, &mut scratch).unwrap();
                assert_eq!((gradient, f.call([x; 6]).unwrap()), ([2.0 * x; 9], Array::from([2.0 * x; 6])));
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|k| drop(scope.spawn(move || work(k.into())))));
        Ok(())
    });
}

#[test]
fn a_kernel_takes_mixed_buffers_and_checks_each() {
    both(|options| {
        let f = jit(|x: Tensor, i: Tensor| (x.at(i), x.gt(2), i + 1)).with(options);
        let kernel = f.compile(((&[0f32; 6], [2, 3]), 0))?;
        let scratch = &mut kernel.scratch()?;
        let x = [[1f32, 2.0, 3.0], [4.0, 5.0, 6.0]];
        let (mut row, mut mask, mut next) = (vec![0f32; 3], [false; 6], 0i64);

        let mut refusal =
            |x: View| kernel.run((x, 1i64), (&mut row, &mut mask, &mut next), scratch).unwrap_err();
        assert_eq!(refusal(View::flat(&[0f32; 5])).kind(), ErrorKind::Shape);
        assert_eq!(refusal(View::flat(&[0f64; 6])).kind(), ErrorKind::Type);
        assert_eq!(refusal(View::new(&[0f32; 6], &[3, 2])).kind(), ErrorKind::Shape);
        assert_eq!(refusal(View::new(&[0f32; 5], &[2, 3])).location().unwrap().file(), file!());
        assert!(kernel.run((x, 1i64), (&mut row[1..], &mut mask, &mut next), scratch).is_err());
        assert!(kernel.run((x, 1i64), (&mut row, &mut mask), scratch).is_err());
        // The right buffers, but the first output is lent for reading only.
        assert!(kernel.run((x, 1i64, &row), (&mut mask, &mut next), scratch).is_err());
        let fault = kernel.run((x, 2i64), (&mut row, &mut mask, &mut next), scratch).unwrap_err();
        assert_eq!(fault.kind(), ErrorKind::Index);

        kernel.run((x, 1i64), (&mut row, &mut mask, &mut next), scratch)?;
        assert_eq!((row, mask, next), (vec![4.0, 5.0, 6.0], [false, false, true, true, true, true], 2));
        Ok(())
    });
}

#[test]
fn many_buffers_and_hidden_ones() {
    both(|options| {
        let f = jit(|xs: Vec<Tensor>| xs.map_leaves(|x| x * parameter(2.0))).with(options);
        let inputs: Vec<Array> = (0..40).map(|k| Array::from(vec![1.0; k % 7])).collect();
        let want: Vec<Array> = (0..40).map(|k| Array::from(vec![2.0; k % 7])).collect();
        assert_eq!(f.call(&inputs)?, want);
        let mut outputs = inputs.clone();
        f.compile(&inputs)?.run(&inputs, &mut outputs, &mut Scratch::new())?;
        assert_eq!((outputs, inputs[6].to_vec()), (want, vec![1.0; 6]));
        Ok(())
    });
}

#[test]
fn another_thread_cancels_an_endless_loop() {
    both(|options| {
        let cancel = Cancel::new();
        let f = jit(|x: Tensor| while_loop(|c| c.gt(0), |c| c + 1, x, None))
            .with(options.clone().cancel(&cancel));
        assert_eq!(f.call(-1.0)?.item()?, -1.0);
        let error = std::thread::scope(|scope| {
            let running = scope.spawn(|| f.call(1.0));
            std::thread::sleep(std::time::Duration::from_millis(10));
            cancel.cancel();
            running.join().unwrap().unwrap_err()
        });
        assert_eq!(error.kind(), ErrorKind::Cancelled);
        cancel.reset();
        assert_eq!(f.call(-2.0)?.item()?, -2.0);
        Ok(())
    });
}

#[test]
fn every_kind_of_loop_heeds_the_switch() {
    let loops: [fn(Tensor) -> Tensor; 4] = [
        |x| repeat(1 << 50, |c| c.sin(), x),
        |x| for_loop(3, |_, c| cond(c.gt(0), || repeat(1 << 50, |c| c * c, c), || c), x),
        |x| vmap(|x: Tensor| while_loop(|c| c.gt(0), |c| c + 1, x, None))(x + arange(5)),
        |x| grad(|x: Tensor| repeat_checkpointed(1 << 36, Tensor::sin, x))(x),
    ];
    both(|options| {
        let cancel = Cancel::new();
        cancel.cancel();
        for endless in loops {
            let error = jit(endless).with(options.clone().cancel(&cancel)).call(1.0).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Cancelled);
        }
        Ok(())
    });
}

#[test]
fn a_kernel_shows_its_insides() -> gradlift::Result<()> {
    let kernel = jit(|x: Tensor| (x * 0.8125).sin().sum()).compile([0.0; 100])?;
    assert_eq!(format!("{kernel:?}"), "Kernel(f64[100]) -> (f64[])");
    assert!(kernel.graph().contains("sin") && kernel.graphviz().starts_with("digraph"));
    assert!(kernel.loops()?.contains("0.8125"));
    assert!(kernel.clif()?.contains("call_indirect") && kernel.disassembly()?.contains("ret"));
    assert!(kernel.timings().len() > 2 && kernel.timings()[0].0 == "trace");
    Ok(())
}

#[test]
#[cfg(target_os = "linux")]
fn perf_is_told_the_name_when_asked() -> gradlift::Result<()> {
    jit(|x: Tensor| x + 0.40625).with(Options::new().perf_name("shift\nby")).call(0.0)?;
    // The cache forgets code whose first call fails, which would free its addresses for the next.
    for len in 2..10 {
        let f = jit(|x: Tensor, i: Tensor| x.at(i) + 0.40625).with(Options::new().perf_name("dropped"));
        assert!(f.call((vec![0.0; len], 99.0)).is_err());
    }
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let map = std::fs::read_to_string(&path).unwrap();
    std::fs::remove_file(path).unwrap();
    assert!(map.lines().any(|line| line.ends_with(" gradlift::shift by")), "{map}");
    let addresses: std::collections::HashSet<_> = map.lines().map(|line| line.split(' ').next()).collect();
    assert!(addresses.len() > 8 && addresses.len() == map.lines().count(), "{map}");
    Ok(())
}
