//! Rust's own values where a tensor or an array is wanted, and NumPy's small statistics.

use gradlift::ErrorKind;
use gradlift::prelude::*;

use crate::backends::{assert_gives, both, error_of, eval};

#[test]
fn rows_are_a_matrix() {
    let rows = vec![[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]];
    let matrix = Array::new([1.0, 2.0, 3.0, 4.0, 5.0, 6.0], [3, 2]).unwrap();
    both(|options| {
        let same = jit(|x: Tensor| x).with(options);
        assert_eq!(same.call(&rows)?, matrix);
        assert_eq!(same.call([rows[0]])?, Array::new([1.0, 2.0], [1, 2])?);
        assert_eq!(same.call(&rows[..0])?.shape(), [0, 2]);
        assert_eq!(jit(|rows: Vec<Tensor>| rows[2]).with(options).call(&rows)?, Array::from(rows[2]));
        Ok(())
    });
    assert_eq!(Array::from_rows(&rows).as_ref(), Ok(&matrix));
    assert_eq!([Array::from(&rows), Array::from(rows)], [matrix.clone(), matrix]);
    let ragged = Array::from_rows([vec![1.0], vec![2.0, 3.0]]).unwrap_err();
    assert_eq!(ragged.message(), "row 1 has 2 elements, but row 0 has 1");
}

#[test]
fn arrays_convert_to_rust_values_that_fit() {
    let pair = || Array::from([1i64, 2]);
    assert_eq!(pair().try_into(), Ok([1i64, 2]));
    assert_eq!(pair().try_into(), Ok(vec![1i64, 2]));
    assert_eq!(Array::from(Complex::new(1f32, 2.0)).try_into(), Ok(Complex::new(1f32, 2.0)));
    assert_eq!(i64::try_from(pair()).unwrap_err().message(), "cannot convert i64[2] to one number");
    assert_eq!(<[i64; 3]>::try_from(pair()).unwrap_err().kind(), ErrorKind::Shape);
    assert_eq!(Vec::<f64>::try_from(pair()).unwrap_err().kind(), ErrorKind::Type);
}

#[test]
fn a_rust_array_is_an_operand_on_either_side() {
    let x = || parameter([2.0, 4.0]);
    assert_gives(
        || (x() / [2.0, 8.0], [1.0, 2.0] - x(), x().maximum([3.0, 3.0])),
        &[1.0, 0.5, -1.0, -2.0, 3.0, 4.0],
    );
    let places = vec![1usize, 1];
    assert_gives(|| (x().at(&places), Tensor::from(0.5)), &[4.0, 4.0, 0.5]);
    assert_eq!(error_of(|| x() + [1.0; 3]).location().unwrap().line(), line!());
}

#[test]
fn a_large_unsigned_number_keeps_its_value_and_as_a_seed_its_bits() {
    assert_gives(|| parameter(1.0) * u64::MAX, &[2f64.powi(64)]);
    assert_eq!(error_of(|| parameter(1i64) * u64::MAX).kind(), ErrorKind::Type);
    both(|options| {
        assert_eq!(
            eval(options, || random::key(u64::MAX - 1))?,
            [Array::from([0xffff_ffffi64, 0xffff_fffe])]
        );
        Ok(())
    });
}

#[test]
fn var_std_and_argmin_follow_numpy() {
    let x = || parameter([[1.0, 3.0, 1.0], [5.0, -3.0, 1.0]]);
    assert_gives(
        || (x().var_axis(0), x().std_keepdims(0), x().var()),
        &[4.0, 9.0, 0.0, 2.0, 3.0, 0.0, 53.0 / 9.0],
    );
    assert_gives(|| grad(|x: Tensor| x.std_axis(0).sum())(x()), &[-0.5, 0.5, 0.0, 0.5, -0.5, 0.0]);
    assert_gives(|| (parameter([1i64, 2]).var(), parameter([true, false]).std()), &[0.25, 0.5]);
    assert_gives(|| complex(x().at((.., 0)), x().at((.., 1))).var(), &[13.0]);
    assert_gives(|| (parameter([1e9 + 1.0, 1e9 + 3.0]).var(), zeros(0).std()), &[1.0, f64::NAN]);
    assert_gives(
        || (x().argmin(), x().argmin_axis(1), parameter([0.0, f64::NAN]).argmin()),
        &[4.0, 0.0, 1.0, 1.0],
    );
    assert!(error_of(|| zeros(0).argmin()).message().contains("argmin"));
}

#[test]
fn nested_lists_stack_tensors_and_numbers() {
    let (c, s) = (|| parameter(0.8), || parameter(0.6));
    assert_gives(|| tensor![[c(), -s(), 0], [s(), c(), 1.5],].t(), &[0.8, 0.6, -0.6, 0.8, 0.0, 1.5]);
    assert_gives(|| tensor![[[1, 2]], [[3, 4]]].at((1, 0)), &[3.0, 4.0]);
    both(|options| {
        let batch = eval(options, || tensor![[0, parameter([1f32, 2.0])]])?.remove(0);
        assert_eq!(batch, Array::new([0f32, 0.0, 1.0, 2.0], [1, 2, 2])?);
        Ok(())
    });
    let ragged = error_of(|| tensor![[c(), s()], [c()]]);
    assert!(ragged.kind() == ErrorKind::Shape && ragged.to_string().contains(file!()), "{ragged}");
    assert_eq!(error_of(|| tensor![]).kind(), ErrorKind::Shape);
}

#[test]
fn a_jacobian_comes_with_its_value_or_by_any_argument() {
    let f = |a: Tensor, b: Tensor| a * b.powi(3);
    let (a, b) = (|| parameter([5.0, 7.0]), || parameter(2.0));
    assert_gives(|| value_and_jacfwd(f)(a(), b()), &[40.0, 56.0, 8.0, 0.0, 0.0, 8.0]);
    assert_gives(|| value_and_jacrev(f)(a(), b()), &[40.0, 56.0, 8.0, 0.0, 0.0, 8.0]);
    assert_gives(|| jacfwd_wrt(f, arg::Second)(a(), b()), &[60.0, 84.0]);
    assert_gives(|| jacrev_wrt(f, arg::All)(a(), b()), &[8.0, 0.0, 0.0, 8.0, 60.0, 84.0]);
    assert_gives(|| hessian_wrt(f, arg::All)(parameter(5.0), b()), &[0.0, 12.0, 12.0, 60.0]);
}

#[test]
fn a_backward_pass_reads_windows_at_run_time() {
    let x = || parameter([1.0, 2.0, 4.0, 8.0]);
    let step = |total: Tensor, start: Tensor| (total + x().dynamic_slice(start, 2, 0).sum(), total);
    assert_gives(|| scan_reverse(step, zeros(()), parameter([0i64, 1, 2])), &[21.0, 18.0, 12.0, 0.0]);
    assert_gives(|| x().dynamic_slice(-3, 2, -1), &[2.0, 4.0]);
    assert_eq!(error_of(|| x().dynamic_slice(parameter(3i64), 2, 0)).kind(), ErrorKind::Index);
    assert_eq!(error_of(|| x().dynamic_slice(parameter(true), 2, 0)).kind(), ErrorKind::Type);
}
