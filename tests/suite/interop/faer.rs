use faer::{Col, ColRef, Mat, MatRef};
use gradlift::ErrorKind;
use gradlift::prelude::*;

use super::layout::Passed::{Copied, InPlace};
use super::layout::{check, element};

const ROWS: [[f64; 2]; 3] = [[0.0, 1.0], [10.0, 11.0], [20.0, 21.0]];

#[test]
fn every_layout_is_read_in_logical_order() {
    let mut m = Mat::from_fn(3, 2, element);
    assert_eq!(check(&m, ROWS), Copied);
    assert_eq!(check(&m.as_mut(), ROWS), Copied);
    assert_eq!(check(m.submatrix(1, 0, 2, 2), [ROWS[1], ROWS[2]]), Copied);
    assert_eq!(check(m.subrows(1, 0), [[0.0; 2]; 0]), Copied);
    assert_eq!(check(m.row(1).transpose(), ROWS[1]), Copied);
    assert_eq!(check(m.col(1), [1.0, 11.0, 21.0]), InPlace);
    // Whether the transpose is dense depends on how faer pads its columns.
    check(m.transpose(), [[0.0, 10.0, 20.0], [1.0, 11.0, 21.0]]);

    let by_rows = MatRef::from_row_major_slice(ROWS.as_flattened(), 3, 2);
    assert_eq!(check(by_rows, ROWS), InPlace);
    assert_eq!(check(by_rows.reverse_rows(), [ROWS[2], ROWS[1], ROWS[0]]), Copied);
    assert_eq!(check(by_rows.subcols(1, 1), [[1.0], [11.0], [21.0]]), Copied);
}

#[test]
fn arrays_convert_if_they_fit() {
    let array = Array::from(ROWS);
    let view: MatRef<f64> = (&array).try_into().unwrap();
    assert_eq!((view.as_ptr(), view[(2, 0)]), (array.as_slice().unwrap().as_ptr(), 20.0));
    assert_eq!(Mat::<f64>::try_from(array.clone()).unwrap(), Mat::from_fn(3, 2, element));
    assert_eq!(Col::<f64>::try_from(Array::from(ROWS[1])).unwrap(), Col::from_fn(2, |k| ROWS[1][k]));

    assert_eq!(
        ColRef::<f64>::try_from(&array).unwrap_err().message(),
        "cannot convert f64[3, 2] to a column"
    );
    assert_eq!(MatRef::<f32>::try_from(&array).unwrap_err().kind(), ErrorKind::Type);
}

#[test]
fn a_kernel_reads_and_writes_columns() {
    let (x, mut slope) = (Col::from_fn(3, |k| k as f64), Col::<f64>::zeros(3));
    let kernel = jit(grad(|x: Tensor| x.dot(x))).compile(&x).unwrap();
    kernel.run(&x, &mut slope, &mut Scratch::new()).unwrap();
    assert_eq!(slope, Col::from_fn(3, |k| 2.0 * k as f64));
}

#[test]
fn a_sparse_derivative_is_a_sparse_matrix() -> gradlift::Result<()> {
    use faer::sparse::{SparseColMat, SparseColMatRef};

    let f = |x: Tensor| x.at(1..) * x.at(..-1);
    let jacobian = jit(sparse_jacobian(f)).call([1.0, 2.0, 3.0])?;
    let want = faer::mat![[2.0, 1.0, 0.0], [0.0, 3.0, 2.0]];
    assert_eq!(SparseColMat::<usize, f64>::try_from(&jacobian)?.to_dense(), want);
    assert_eq!(
        SparseColMatRef::new((&jacobian.pattern).into(), jacobian.values.as_slice::<f64>()?).to_dense(),
        want
    );

    assert_eq!(SparseColMat::<usize, f32>::try_from(&jacobian).unwrap_err().kind(), ErrorKind::Type);
    let batch = jit(vmap(sparse_jacobian(f))).call([[1.0; 3]; 2])?;
    assert_eq!(SparseColMat::<usize, f64>::try_from(&batch).unwrap_err().kind(), ErrorKind::Shape);
    Ok(())
}
