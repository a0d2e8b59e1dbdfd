//! Each mistake gets an error with the user's line, and loses nothing.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use gradlift::ErrorKind::{self, Derivative, DivideByZero, Handle, Index, Limit, Shape, TooManySteps, Type};
use gradlift::frontend::{failure, tagged};
use gradlift::prelude::*;

use crate::backends::{assert_gives, both, error_of, eval};

/// Asserts that `f`, which is on the caller's line, fails there with these words.
#[track_caller]
fn refused<R: Tree>(f: impl Fn() -> R, kind: ErrorKind, words: &str) {
    let (error, caller) = (error_of(f), std::panic::Location::caller());
    let place = error.location().map(|place| (place.file(), place.line()));
    assert_eq!((error.kind(), place), (kind, Some((caller.file(), caller.line()))), "{error}");
    assert!(error.message().contains(words), "{error}");
}

#[test]
fn shapes_that_do_not_fit() {
    refused(|| ones([2, 3]) + ones(4), Shape, "cannot add f64[2, 3] and f64[4]");
    refused(|| ones([3, 4]).matmul(ones(5)), Shape, "f64[3, 4] by f64[5]: inner sizes 4 and 5 differ");
    refused(|| ones([2, 3]).reshape(4), Shape, "[2, 3]");
    refused(|| ones([2, 3]).reshape([-1, -1]), Shape, "negative");
    refused(|| ones(0).reshape([-1, 0]), Shape, "cannot reshape");
    refused(|| ones([2, 3]).permute([0, 0]), Shape, "each axis");
    refused(|| ones(2).logsumexp_axis(3), Shape, "axis 3");
    refused(|| ones([2, 2]).sum_axis([0, -2]), Shape, "twice");
    refused(|| zeros(0).max(), Shape, "empty");
    refused(|| zeros([2, 0]).argmax_axis(1), Shape, "empty");
    refused(|| ones(5).split([2, 2], 0), Shape, "add up");
    refused(|| ones(3).unpack::<2>(), Shape, "2 rows");
    refused(|| concat([ones([2, 3]), ones([2, 4])], 0), Shape, "[2, 4]");
    refused(|| stack([], 0), Shape, "empty");
    refused(|| ones([2, 3]).inv(), Shape, "square");
    refused(|| eye(2).solve(ones(3)), Shape, "rows");
    refused(|| einsum("ij,j->i", [ones([2, 3]), ones(4)]), Shape, "extent 3");
    refused(|| einsum("i->j", [ones(4)]), Shape, "result");
    refused(|| ones([1, 4, 4, 2]).conv2d(ones([3, 3, 1, 1]), 1, Padding::Same), Shape, "channel");
    refused(|| ones([1, 4, 4, 2]).max_pool(0), Shape, "at least 1");
    refused(|| ones(3).set(..2, ones(3)), Shape, "cannot write");
}

#[test]
fn types_that_do_not_fit() {
    refused(|| ones(1).cast(DType::F32) + ones(1), Type, "cast the f32 to f64");
    refused(|| constant(1i64) * 0.5, Type, "0.5");
    refused(|| constant(1i64).sin(), Type, "cast it to f64");
    refused(|| constant(true) + constant(true), Type, "bool");
    refused(|| complex(1, 2).lt(0), Type, "real");
    refused(|| complex(1, 2).cast(DType::F64), Type, "real part");
    refused(|| select(ones(2), 1, 2), Type, "bool");
    refused(|| random::uniform(ones(2), 3), Type, "key");
}

#[test]
fn transforms_and_loops_that_do_not_fit() {
    let one = || parameter(1.0);
    refused(|| grad(|x: Tensor| 2 * x)(ones(2)), Shape, "scalar");
    refused(|| grad(|z: Tensor| z * z)(complex(0, 1)), Type, "real");
    refused(|| grad(|_: Tensor| ones(()))(constant(1i64)), Type, "i64");
    refused(|| jvp(|x| x, ones(2), ones(3)), Shape, "f64[3]");
    refused(|| vjp(|x| x, ones(2)).1(ones(3)), Shape, "f64[3]");
    refused(|| vmap(|x: Tensor, y: Tensor| x + y)(ones(2), ones(3)), Shape, "f64[3]");
    refused(|| cond(one().gt(0), || ones(2), || ones(3)), Shape, "f64[3]");
    refused(|| cond(one().gt(0), || vec![one()], Vec::new), Shape, "structure");
    refused(|| cond(ones(2).gt(0), one, one), Shape, "scalar");
    refused(|| repeat(2, |c| concat([c, c], 0), ones(1)), Shape, "f64[2]");
    refused(|| scan(|c, _| (c, ()), one(), (ones(2), ones(3))), Shape, "differ");
    refused(|| scan_checkpointed(|c, _| (c, ()), one(), one()), Shape, "no axis");
    let doubled = |x: Tensor| while_loop(|c| c.lt(9), |c| 2 * c, x, None);
    let error = error_of(|| grad(doubled)(one()));
    assert_eq!((error.kind(), error.location().unwrap().line()), (Derivative, line!() - 2));
}

#[test]
fn faults_of_a_running_kernel() {
    let x = || parameter([1.0, 2.0, 3.0]);
    refused(|| x().at(3), Index, "index 3");
    refused(|| x().at(parameter([0i64, -4])), Index, "index -4");
    refused(|| x().at(parameter(0.5)), Index, "whole");
    refused(|| x().scatter_add(parameter(3.0), 1), Index, "out of range");
    refused(|| parameter(7i64) / parameter(0i64), DivideByZero, "zero");
    refused(|| while_loop(|c| c.lt(1e9), |c| 2 * c, parameter(1.0), 5), TooManySteps, "max_steps");
    refused(|| for_loop(4, |i, c| c + x().at(i), zeros(())), Index, "index 3");
}

#[test]
fn programs_past_the_limits() {
    fn endless(x: Tensor) -> Tensor {
        cond(x.gt(0), || endless(x - 1), || x)
    }
    refused(|| ones([1_000_000; 3]), Limit, "too large");
    refused(|| zeros([1i64 << 32, 1 << 32, 2]), Limit, "too large");
    refused(|| zeros([0, i64::MAX]), Limit, "too large");
    refused(|| ones([1; 33]), Limit, "rank");
    refused(|| ones(1 << 30).outer(ones(1 << 30)), Limit, "too large");
    refused(|| ones(2).pad([[usize::MAX, 1]]), Limit, "too large");
    refused(|| eye(usize::MAX), Limit, "too large");
    assert_eq!(error_of(|| endless(parameter(3.0))).kind(), Limit);
}

#[test]
fn handles_from_elsewhere() {
    let kept = Cell::new(ones(2));
    refused(|| kept.get() + 1, Handle, "outside any trace");
    Kernel::trace(&Options::new().backend(Backend::Interp), || kept.set(ones(2))).unwrap();
    refused(|| kept.get().sin(), Handle, "another trace");
    assert_eq!(error_of(|| kept.get()).kind(), Handle);

    let escape = || {
        let last = repeat(2, |c| [c, kept.replace(c)][0], ones(2));
        last + kept.get()
    };
    assert!(error_of(escape).message().contains("has ended"));

    let from_another_thread = || {
        let x = ones(2);
        std::thread::spawn(move || x + 1).join().unwrap()
    };
    assert_eq!(error_of(from_another_thread).kind(), Handle);
}

#[test]
fn a_refused_operation_leaves_its_operands_readable_and_the_first_error_stands() {
    let error = error_of(|| {
        let (a, b) = (ones([2, 3]), constant([1i64, 2]));
        assert!(failure().is_none());
        let bad = a.reshape(5);
        assert!(failure().is_some());
        assert_eq!((a.shape(), b.shape(), b.dtype()), (vec![2, 3], vec![2], DType::I64));
        (bad + b).matmul(a)
    });
    assert!(error.message().starts_with("cannot reshape"));
}

#[test]
fn after_an_error_the_arguments_are_intact_and_the_next_call_works() {
    both(|options| {
        let pick = jit(|x: Tensor, i: Tensor| x.set(i, 0.015625).sum()).with(options);
        let x = Array::from([1.0, 2.0, 4.0]);
        assert_eq!(pick.call((&x, 3)).unwrap_err().kind(), Index);
        assert!(!pick.compile((&x, 0))?.was_cached(), "the failed call left an entry");
        assert_eq!(pick.call((1.0, 0)).unwrap_err().kind(), Index);
        assert_eq!(pick.call(((&[1.0, 2.0], [3]), 0)).unwrap_err().kind(), Shape);
        assert_eq!(pick.call((&x, 1))?.item()?, 5.015625);
        assert_eq!(x.to_vec(), [1.0, 2.0, 4.0]);
        Ok(())
    });
}

#[test]
fn a_panic_in_the_closure_leaves_no_trace_open() {
    let panicking = |x: Tensor| repeat(2, |_| std::panic::resume_unwind(Box::new("mine")), x);
    let panic = catch_unwind(AssertUnwindSafe(|| jit(grad(panicking)).call(1.0))).unwrap_err();
    assert_eq!(panic.downcast_ref(), Some(&"mine"));
    assert_eq!(format!("{:?}", ones(2)), "Tensor(not of this trace)");
    let recovering = || {
        let x = parameter(2.0);
        assert!(catch_unwind(|| panicking(x)).is_err());
        x + 1
    };
    assert_gives(recovering, &[3.0]);
}

#[test]
fn equal_programs_share_code_and_keep_their_own_positions() {
    both(|options| {
        let program = |first: u32, second: u32, index: i64| {
            let f = || {
                let x = parameter([1.0; 7]);
                tagged(first, || x.at(parameter(0i64))) + tagged(second, || x.at(parameter(index)))
            };
            Kernel::trace(options, f)
        };
        program(1, 1, 0)?;
        let other = program(2, 3, 9)?;
        assert!(other.was_cached());
        assert_eq!(other.call(()).unwrap_err().tag(), Some(3));
        assert_eq!(eval(options, || tagged(8, || ones(2).inv())).unwrap_err().tag(), Some(8));
        Ok(())
    });
}
