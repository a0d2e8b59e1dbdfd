//! The serialised form of an array, which is promised for good: `{"shape": [2], "data": {"f64": [1.0, 2.0]}}`.

use std::borrow::Cow;

use num_complex::Complex;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::{Array, DType, Result};

#[derive(Serialize, Deserialize)]
#[serde(rename = "Array", deny_unknown_fields)]
struct Form<'a> {
    shape: Cow<'a, [usize]>,
    data: Data<'a>,
}

/// The elements in row-major order, under the name of their type.
///
/// Formats that are not self-describing store a variant's position, so new ones go last.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Data<'a> {
    F32(Cow<'a, [f32]>),
    F64(Cow<'a, [f64]>),
    C64(Vec<(f32, f32)>),
    C128(Vec<(f64, f64)>),
    I64(Cow<'a, [i64]>),
    Bool(Cow<'a, [bool]>),
}

impl Form<'_> {
    fn of(array: &Array) -> Result<Form<'_>> {
        fn pairs<T: Copy>(elements: &[Complex<T>]) -> Vec<(T, T)> {
            elements.iter().map(|z| (z.re, z.im)).collect()
        }
        let data = match array.dtype() {
            DType::F32 => Data::F32(array.as_slice()?.into()),
            DType::F64 => Data::F64(array.as_slice()?.into()),
            DType::C64 => Data::C64(pairs(array.as_slice()?)),
            DType::C128 => Data::C128(pairs(array.as_slice()?)),
            DType::I64 => Data::I64(array.as_slice()?.into()),
            DType::Bool => Data::Bool(array.as_slice()?.into()),
        };
        Ok(Form { shape: array.shape().into(), data })
    }

    fn into_array(self) -> Result<Array> {
        fn complex<T>(pairs: Vec<(T, T)>) -> Vec<Complex<T>> {
            pairs.into_iter().map(|(re, im)| Complex::new(re, im)).collect()
        }
        match self.data {
            Data::F32(elements) => Array::new(elements, self.shape),
            Data::F64(elements) => Array::new(elements, self.shape),
            Data::C64(pairs) => Array::new(complex(pairs), self.shape),
            Data::C128(pairs) => Array::new(complex(pairs), self.shape),
            Data::I64(elements) => Array::new(elements, self.shape),
            Data::Bool(elements) => Array::new(elements, self.shape),
        }
    }
}

/// In JSON, `{"shape": [2], "data": {"f64": [1.0, 2.0]}}`. The types are named `f32`, `f64`, `c64`, `c128`, `i64`
/// and `bool`, and a complex element is a pair.
impl Serialize for Array {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Form::of(self).map_err(ser::Error::custom)?.serialize(serializer)
    }
}

/// A shape that does not fit the number of elements is an error.
impl<'de> Deserialize<'de> for Array {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Array, D::Error> {
        Form::deserialize(deserializer)?.into_array().map_err(|error| de::Error::custom(error.message()))
    }
}
