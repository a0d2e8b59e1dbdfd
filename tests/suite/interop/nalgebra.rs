use gradlift::ErrorKind;
use gradlift::prelude::*;
use nalgebra::{DMatrix, DMatrixView, DVector, DVectorView, Dyn, Matrix2, Matrix3x2, RowVector2, Vector3};

use super::layout::Passed::{Copied, InPlace};
use super::layout::{check, element};

const ROWS: [[f64; 2]; 3] = [[0.0, 1.0], [10.0, 11.0], [20.0, 21.0]];

#[test]
fn every_layout_is_read_in_logical_order() {
    let m = DMatrix::from_fn(3, 2, element);
    assert_eq!(check(&m, ROWS), Copied);
    assert_eq!(check(Matrix3x2::from_fn(element), ROWS), Copied);
    assert_eq!(check(m.view((1, 0), (2, 2)), [ROWS[1], ROWS[2]]), Copied);
    assert_eq!(check(m.row(1), [ROWS[1]]), Copied);
    assert_eq!(check(m.column(0).rows_with_step(0, 2, 1), [0.0, 20.0]), Copied);
    assert_eq!(check(DMatrix::<f64>::zeros(0, 2), [[0.0; 2]; 0]), Copied);
    assert_eq!(check(m.column(1), [1.0, 11.0, 21.0]), InPlace);
    assert_eq!(check(m.columns(1, 1), [[1.0], [11.0], [21.0]]), InPlace);
    assert_eq!(check(Vector3::new(1f32, 2.0, 3.0), [1f32, 2.0, 3.0]), InPlace);
    assert_eq!(check(RowVector2::new(1.0, 2.0), [[1.0, 2.0]]), InPlace);
    let by_rows = DMatrixView::<_, Dyn, Dyn>::from_slice_with_strides(ROWS.as_flattened(), 3, 2, 2, 1);
    assert_eq!(check(by_rows, ROWS), InPlace);
}

#[test]
fn arrays_convert_if_they_fit() {
    let (matrix, vector) = (Array::from(ROWS), Array::from([1.0, 2.0, 3.0]));
    assert_eq!(DMatrix::try_from(&matrix), Ok(DMatrix::from_fn(3, 2, element)));
    assert_eq!(Matrix3x2::try_from(&matrix), Ok(Matrix3x2::from_fn(element)));
    assert_eq!(Vector3::try_from(&vector), Ok(Vector3::new(1.0, 2.0, 3.0)));
    let view: DVectorView<f64> = (&vector).try_into().unwrap();
    assert_eq!((view.as_ptr(), view.len()), (vector.as_slice().unwrap().as_ptr(), 3));

    let error = DVector::<f64>::try_from(&matrix).unwrap_err();
    assert_eq!(error.message(), "cannot convert f64[3, 2] to a matrix of any by 1");
    assert_eq!(Matrix2::<f64>::try_from(&matrix).unwrap_err().kind(), ErrorKind::Shape);
    assert_eq!(DMatrix::<f32>::try_from(matrix).unwrap_err().kind(), ErrorKind::Type);
}

#[test]
fn a_kernel_reads_and_writes_vectors() {
    let (x, mut slope) = (Vector3::new(1.0, 2.0, 3.0), DVector::zeros(3));
    let kernel = jit(grad(|x: Tensor| x.dot(x))).compile(x).unwrap();
    kernel.run(x, &mut slope, &mut Scratch::new()).unwrap();
    assert_eq!(slope, DVector::from_vec(vec![2.0, 4.0, 6.0]));
}
