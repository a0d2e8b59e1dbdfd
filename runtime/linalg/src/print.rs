//! Writes a value to standard error from a running kernel.

use std::io::{self, BufWriter, Write};

use crate::call::Operands;

/// What the elements of a [printed](crate::Linalg::Print) value were before they became `f64`s.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Printed {
    /// `f64`, or with two parts a complex number of them.
    Double,
    /// The same of `f32`.
    Single,
    /// `i64`, in two parts: its quotient by 2^32, and the remainder.
    Integer,
    /// `bool`.
    Truth,
}

impl Printed {
    pub(crate) const ALL: [Printed; 4] = [Printed::Double, Printed::Single, Printed::Integer, Printed::Truth];

    fn write(self, out: &mut impl Write, parts: &[f64]) -> io::Result<()> {
        match (self, parts) {
            (Printed::Integer, &[high, low]) => write!(out, "{}", (high as i64) << 32 | low as i64),
            (_, &[re, im]) => {
                self.write(out, &[re])?;
                out.write_all(if im.is_sign_negative() && !im.is_nan() { b"-" } else { b"+" })?;
                self.write(out, &[im.abs()])?;
                out.write_all(b"i")
            }
            (Printed::Truth, _) => write!(out, "{}", parts[0] != 0.0),
            (Printed::Single, _) => write!(out, "{:?}", parts[0] as f32),
            (Printed::Double | Printed::Integer, _) => write!(out, "{:?}", parts[0]),
        }
    }

    /// Writes the parts of all the elements as nested lists of this shape.
    fn write_nested(self, out: &mut impl Write, shape: &[f64], elements: &[f64]) -> io::Result<()> {
        let Some((&extent, inner)) = shape.split_first() else { return self.write(out, elements) };
        let len = elements.len().checked_div(extent as usize).unwrap_or(0);
        out.write_all(b"[")?;
        for (k, row) in elements.chunks(len.max(1)).enumerate() {
            out.write_all(if k == 0 { b"" } else { b", " })?;
            self.write_nested(out, inner, row)?;
        }
        out.write_all(b"]")
    }
}

/// See [`Linalg::Print`](crate::Linalg::Print).
pub(crate) fn line(kind: Printed, args: Operands<'_, f64>, out: &mut [f64]) {
    let write = || {
        // The lock keeps the lines of different threads apart.
        let mut stream = BufWriter::new(io::stderr().lock());
        args.elements(0).iter().try_for_each(|&byte| stream.write_all(&[byte as u8]))?;
        kind.write_nested(&mut stream, args.elements(1), args.elements(2))?;
        stream.write_all(b"\n")?;
        stream.flush()
    };
    // A closed stream is no fault of the program's.
    let _: io::Result<()> = write();
    out.fill(0.0);
}
