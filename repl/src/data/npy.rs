//! NumPy's NPY format.

use std::io::{self, Write};

use gradlift::{Array, Complex, DType, Element};
use npyz::{AutoSerialize, Deserialize, Endianness, NpyFile, NpyHeader, Order, TypeChar, WriterBuilder};

use crate::diagnostic::{Diagnostic, Result};

pub const MAGIC: &[u8] = b"\x93NUMPY";

fn damaged(why: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(format!("it is not a sound NPY file: {why}"))
}

fn not_numbers() -> Diagnostic {
    Diagnostic::new("it does not hold plain numbers")
        .help("save an array of floats, integers or truth values")
}

/// `npyz` allocates what the header's length asks for, and is slow on nested brackets, so both are checked first.
fn check_header(bytes: &[u8]) -> Result<()> {
    let (length, rest) = match bytes.strip_prefix(MAGIC) {
        Some([1, _, a, b, rest @ ..]) => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
        Some([_, _, a, b, c, d, rest @ ..]) => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
        _ => return Err(damaged("it does not start as one")),
    };
    let header = rest.get(..length as usize).ok_or_else(|| damaged("its header is truncated"))?;
    if header.iter().filter(|byte| b"([{".contains(byte)).count() > 2 { Err(not_numbers()) } else { Ok(()) }
}

/// Integers of every size become `i64`, and half precision becomes `f32`.
pub fn read(mut bytes: &[u8]) -> Result<Array> {
    check_header(bytes)?;
    let header = NpyHeader::from_reader(&mut bytes).map_err(damaged)?;
    let npyz::DType::Plain(kind) = header.dtype() else { return Err(not_numbers()) };
    let mut shape: Vec<_> =
        header.shape().iter().map(|&extent| extent.try_into().unwrap_or(usize::MAX)).collect();
    let size = kind.num_bytes().filter(|_| !header.uses_pickled_array()).ok_or_else(not_numbers)?;
    let needed = shape.iter().fold(size, |bytes, &extent| bytes.saturating_mul(extent));
    if needed != bytes.len() {
        let fault = if needed > bytes.len() { "truncated" } else { "too long" };
        return Err(damaged(format!(
            "it is {fault}: the shape {shape:?} needs {needed} bytes, not {}",
            bytes.len()
        )));
    }
    let fortran = header.order() == Order::Fortran;
    let file = NpyFile::with_header(header, bytes);
    let flat = match (kind.type_char(), size) {
        (TypeChar::Float, 8) => elements(file, |x: f64| Some(x)),
        (TypeChar::Float, 4) => elements(file, |x: f32| Some(x)),
        (TypeChar::Float, 2) => {
            let bits =
                if kind.endianness() == Endianness::Big { u16::from_be_bytes } else { u16::from_le_bytes };
            Ok(bytes.as_chunks().0.iter().map(|&pair| from_half(bits(pair))).collect())
        }
        (TypeChar::Complex, 16) => elements(file, |z: Complex<f64>| Some(z)),
        (TypeChar::Complex, 8) => elements(file, |z: Complex<f32>| Some(z)),
        (TypeChar::Bool, 1) => elements(file, |b: bool| Some(b)),
        (TypeChar::Int, 8) => integers::<i64>(file),
        (TypeChar::Int, 4) => integers::<i32>(file),
        (TypeChar::Int, 2) => integers::<i16>(file),
        (TypeChar::Int, 1) => integers::<i8>(file),
        (TypeChar::Uint, 8) => integers::<u64>(file),
        (TypeChar::Uint, 4) => integers::<u32>(file),
        (TypeChar::Uint, 2) => integers::<u16>(file),
        (TypeChar::Uint, 1) => integers::<u8>(file),
        _ => Err(Diagnostic::new(format!("its type `{kind}` has no counterpart here"))
            .help("convert it with `astype(float)`")),
    }?;
    if !fortran {
        return Ok(flat.reshape(shape)?);
    }
    shape.reverse();
    Ok(flat.reshape(&shape)?.permute(Vec::from_iter((0..shape.len()).rev()))?)
}

fn elements<T: Deserialize, E: Element>(file: NpyFile<&[u8]>, convert: fn(T) -> Option<E>) -> Result<Array> {
    let too_large = || Diagnostic::new("it holds an integer too large for i64");
    file.data()
        .map_err(damaged)?
        .map(|element| convert(element.map_err(damaged)?).ok_or_else(too_large))
        .collect()
}

fn integers<T: Deserialize + TryInto<i64>>(file: NpyFile<&[u8]>) -> Result<Array> {
    elements(file, |n: T| n.try_into().ok())
}

/// Exact: the fields move into their places in an `f32`, and a power of two mends the exponent's bias.
fn from_half(bits: u16) -> f32 {
    let fields = u32::from(bits & 0x7fff) << 13;
    let size = match bits & 0x7c00 {
        0x7c00 => f32::from_bits(fields | 0x7f80_0000),
        _ => f32::from_bits(fields) * f32::from_bits((127 + 112) << 23),
    };
    if bits >> 15 == 1 { -size } else { size }
}

pub fn write(out: &mut dyn Write, array: &Array) -> io::Result<()> {
    match array.dtype() {
        DType::F32 => write_as::<f32>(out, array),
        DType::C64 => write_as::<Complex<f32>>(out, array),
        DType::C128 => write_as::<Complex<f64>>(out, array),
        DType::I64 => write_as::<i64>(out, array),
        DType::Bool => write_as::<bool>(out, array),
        _ => write_as::<f64>(out, array),
    }
}

fn write_as<E: Element + AutoSerialize>(out: &mut dyn Write, array: &Array) -> io::Result<()> {
    let shape: Vec<_> = array.shape().iter().map(|&extent| extent as u64).collect();
    let mut writer = npyz::WriteOptions::<E>::new().default_dtype().shape(&shape).writer(out).begin_nd()?;
    writer.extend(array.as_slice::<E>().map_err(io::Error::other)?.iter().copied())?;
    writer.finish()
}
