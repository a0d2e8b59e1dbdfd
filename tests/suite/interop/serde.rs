use gradlift::prelude::*;

/// These texts are promised for good: files that hold them must always load.
#[test]
fn the_format_is_fixed() {
    let empty = Array::zeros([0, 3], DType::F64).unwrap();
    for (array, text) in [
        (
            Array::from([[0.1, 2.0], [-3.0, 5e-324]]),
            r#"{"shape":[2,2],"data":{"f64":[0.1,2.0,-3.0,5e-324]}}"#,
        ),
        (Array::from(0.1f32), r#"{"shape":[],"data":{"f32":[0.1]}}"#),
        (Array::from([Complex::new(1f32, -2.0)]), r#"{"shape":[1],"data":{"c64":[[1.0,-2.0]]}}"#),
        (Array::from([Complex::new(1.0, -2.0)]), r#"{"shape":[1],"data":{"c128":[[1.0,-2.0]]}}"#),
        (Array::from([i64::MAX]), r#"{"shape":[1],"data":{"i64":[9223372036854775807]}}"#),
        (Array::from([true, false]), r#"{"shape":[2],"data":{"bool":[true,false]}}"#),
        (empty, r#"{"shape":[0,3],"data":{"f64":[]}}"#),
    ] {
        assert_eq!(serde_json::to_string(&array).unwrap(), text);
        assert_eq!(serde_json::from_str::<Array>(text).unwrap(), array);
    }
}

#[test]
fn what_does_not_fit_is_refused() {
    for (text, message) in [
        (r#"{"shape":[3],"data":{"f64":[1,2]}}"#, "cannot give 2 elements the shape [3]"),
        (r#"{"shape":[4294967296,4294967296],"data":{"f64":[]}}"#, "4294967296"),
        (r#"{"shape":[-1],"data":{"f64":[1]}}"#, "invalid value"),
        (r#"{"shape":[1],"data":{"u8":[1]}}"#, "unknown variant `u8`"),
        (r#"{"shape":[1],"data":{"i64":[1.5]}}"#, "invalid type"),
        (r#"{"shape":[1],"data":{"f64":[null]}}"#, "invalid type"),
        (r#"{"shape":[1],"data":{"f64":[1]},"order":"F"}"#, "unknown field `order`"),
        (r#"{"data":{"f64":[1]}}"#, "missing field `shape`"),
    ] {
        let error = serde_json::from_str::<Array>(text).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}
