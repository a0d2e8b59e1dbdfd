use gradlift::prelude::*;
use gradlift::{ErrorKind, Result};

#[test]
fn a_vec_goes_in_and_out_without_a_copy() -> Result<()> {
    let elements = vec![1.5f32; 12];
    let address = elements.as_ptr();
    let back: Vec<f32> = Array::new(elements, [3, 4])?.into_vec()?;
    assert_eq!((back.as_ptr(), back.len()), (address, 12));
    Ok(())
}

#[test]
fn writing_to_an_array_leaves_its_clones_alone() -> Result<()> {
    for len in [2, 100] {
        let mut array = Array::from_fn([len], |i| i as f64)?;
        let clone = array.clone();
        array.as_mut_slice()?[1] = 9.0;
        assert_eq!((array.to_vec()[1], clone.to_vec()[1]), (9.0, 1.0));
    }
    Ok(())
}

#[test]
fn a_refused_operation_leaves_the_array_as_it_was() -> Result<()> {
    let array = Array::from([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);
    assert_eq!(array.reshape([4]).unwrap_err().kind(), ErrorKind::Shape);
    assert_eq!(array.reshape([usize::MAX, 2, 0]).unwrap_err().kind(), ErrorKind::Shape);
    assert_eq!(array.permute([0, 0]).unwrap_err().kind(), ErrorKind::Shape);
    assert_eq!(array.as_slice::<f32>().unwrap_err().kind(), ErrorKind::Type);
    assert_eq!(array.item().unwrap_err().location().unwrap().line(), line!());
    assert_eq!(array.permute([1, 0])?, Array::from([[1.0, 4.0], [2.0, 5.0], [3.0, 6.0]]));
    assert_eq!(array.reshape([6])?, Array::from([1.0, 2.0, 3.0, 4.0, 5.0, 6.0]));
    Ok(())
}

#[test]
fn an_impossible_size_is_an_error() {
    assert_eq!(Array::zeros([usize::MAX / 2, 3], DType::F64).unwrap_err().kind(), ErrorKind::OutOfMemory);
    assert_eq!(Array::new(vec![1.0; 5], [2, 3]).unwrap_err().kind(), ErrorKind::Shape);
}

#[test]
fn every_type_converts_and_prints() {
    assert_eq!(Array::from([true, false]).to_vec(), [1.0, 0.0]);
    assert_eq!(Array::from(-3i64).item(), Ok(-3.0));
    assert_eq!(Array::from([Complex::new(1.0f32, 2.0)]).to_vec(), [1.0, 2.0]);
    assert_eq!(format!("{:.1}", Array::from([[1.0, 2.26], [3.0, 4.0]])), "[[1.0, 2.3], [3.0, 4.0]]");
    assert_eq!(format!("{:?}", Array::from_iter(0..2000i64)), "i64[2000] [0, 1, 2, ..., 1997, 1998, 1999]");
}
