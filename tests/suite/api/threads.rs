//! Tensors and kernels on other threads, and on threads that are ending.

use std::cell::RefCell;
use std::sync::mpsc::{Sender, channel};
use std::thread;

use gradlift::ErrorKind;
use gradlift::prelude::*;

use crate::backends::{assert_gives, both, error_of};

fn elsewhere<T: Send + 'static>(x: Tensor, ask: fn(Tensor) -> T) -> T {
    thread::spawn(move || ask(x)).join().unwrap()
}

#[test]
fn a_question_on_another_thread_fails_the_trace() {
    let questions: [fn(Tensor) -> usize; 7] = [
        Tensor::size,
        Tensor::rank,
        |x| x.shape().len(),
        |x| x.dim(0),
        |x| x.dtype().size(),
        |x| (x * 2).size(),
        |x| grad(Tensor::sum)(x).size(),
    ];
    for ask in questions {
        let mean = |x: Tensor| x.sum() / elsewhere(x, ask);
        for error in [error_of(|| mean(ones(4))), error_of(|| vmap(mean)(ones([3, 4])))] {
            assert!(
                error.kind() == ErrorKind::Handle && error.message().contains("another thread"),
                "{error}"
            );
        }
    }
}

#[test]
fn printing_and_stale_handles_on_another_thread_do_no_harm() {
    let stale = std::cell::Cell::new(None);
    let twice = || {
        let x = ones(2);
        assert_eq!(elsewhere(x, |x| format!("{x:?}")), "Tensor(not of this trace)");
        stale.replace(Some(x)).map(|old| elsewhere(old, Tensor::size));
        x * 2
    };
    assert_gives(twice, &[2.0, 2.0]);
}

/// The sum of the solution of `n x = 1` for each of `n` unknowns, which is 1.
fn work(options: &Options, n: usize) -> gradlift::Result<f64> {
    jit(|b: Tensor| (eye(n).matmul(eye(n) * b.sum())).solve(b).sum()).with(options).call(vec![1.0; n])?.item()
}

#[test]
fn a_thread_local_may_compile_and_run_as_it_is_dropped() {
    struct Last(Options, Sender<gradlift::Result<f64>>);
    impl Drop for Last {
        fn drop(&mut self) {
            self.1.send(work(&self.0, 128)).unwrap();
        }
    }
    thread_local!(static LAST: RefCell<Option<Last>> = const { RefCell::new(None) });

    both(|options| {
        let ((sender, receiver), options) = (channel(), options.clone());
        let thread = thread::spawn(move || {
            // Those that the first call makes are newer, and so are dropped before it.
            LAST.set(Some(Last(options.clone(), sender)));
            work(&options, 64)
        });
        assert_eq!([thread.join().unwrap()?, receiver.recv().unwrap()?], [1.0; 2]);
        Ok(())
    });
}
