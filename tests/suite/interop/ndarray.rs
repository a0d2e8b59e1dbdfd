use gradlift::ErrorKind;
use gradlift::prelude::*;
use ndarray::{Array1, Array2, Array3, ArrayD, ArrayView2, ShapeBuilder, arr0, arr1, s};

use super::layout::Passed::{Copied, InPlace};
use super::layout::{check, element};

fn matrix() -> Array2<f64> {
    Array2::from_shape_fn((3, 2), |(row, column)| element(row, column))
}

#[test]
fn every_layout_is_read_in_logical_order() {
    let (m, rows) = (matrix(), [[0.0, 1.0], [10.0, 11.0], [20.0, 21.0]]);
    assert_eq!(check(&m, rows), InPlace);
    assert_eq!(check(m.slice(s![1.., ..]), [rows[1], rows[2]]), InPlace);
    assert_eq!(check(m.clone().slice_move(s![1..2, ..]), [rows[1]]), InPlace);
    assert_eq!(check(m.clone().slice_move(s![2..2, ..]), [[0.0; 2]; 0]), InPlace);
    assert_eq!(check(arr0(true), true), InPlace);
    assert_eq!(check(m.t(), [[0.0, 10.0, 20.0], [1.0, 11.0, 21.0]]), Copied);
    assert_eq!(check(m.column(1), [1.0, 11.0, 21.0]), Copied);
    assert_eq!(check(m.slice(s![..;-2, ..]), [rows[2], rows[0]]), Copied);
    assert_eq!(check(arr1(&[1f32, 2.0]).broadcast((2, 2)).unwrap(), [[1f32, 2.0]; 2]), Copied);
    assert_eq!(check(Array2::from_shape_fn((3, 2).f(), |(row, column)| element(row, column)), rows), Copied);
    let cube = Array3::from_shape_fn((2, 1, 2), |(i, _, k)| (2 * i + k) as i64).permuted_axes([2, 0, 1]);
    assert_eq!(check(cube.into_dyn(), Array::new([0i64, 2, 1, 3], [2, 2, 1]).unwrap()), Copied);
}

#[test]
fn one_allocation_makes_the_round_trip() {
    let m = matrix();
    let address = m.as_ptr();
    let array = Array::from(m);
    let view: ArrayView2<f64> = (&array).try_into().unwrap();
    assert_eq!((view.as_ptr(), view), (address, matrix().view()));
    let back: ArrayD<f64> = array.try_into().unwrap();
    assert_eq!((back.as_ptr(), back), (address, matrix().into_dyn()));
}

#[test]
fn a_wrong_rank_or_type_is_an_error() {
    let error = Array1::<f64>::try_from(Array::from(matrix())).unwrap_err();
    assert_eq!(error.message(), "cannot convert f64[3, 2] to an ndarray of rank 1");
    assert_eq!(error.location().unwrap().file(), file!());
    assert_eq!(Array2::<f32>::try_from(Array::from(matrix())).unwrap_err().kind(), ErrorKind::Type);
}
