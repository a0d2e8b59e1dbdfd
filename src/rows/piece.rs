//! The buffers of some rows, checked against the type of one.

use gradlift_runtime::{Error, ErrorKind, Extent, Raw, Result};
use gradlift_trace::record::TensorType;
use smallvec::SmallVec;

use crate::argument::is_consistent;

/// One buffer with a row for each.
#[derive(Clone, Copy)]
pub(super) struct Column {
    pub first: *mut u8,
    pub row_bytes: usize,
}

impl Column {
    pub fn at(self, row: usize) -> *mut u8 {
        self.first.wrapping_add(row * self.row_bytes)
    }
}

#[derive(Default)]
pub(super) struct Piece {
    pub columns: SmallVec<[Column; 4]>,
    /// None if each buffer is flat and its rows are empty.
    pub count: Option<usize>,
}

/// The rows in a buffer, where that can be told, or None if it is not made of such rows.
#[inline]
fn rows_in(buffer: Raw, row: &TensorType) -> Option<Option<usize>> {
    match (buffer.shape(), row.count()) {
        _ if !is_consistent(buffer) || matches!(buffer.extent, Extent::Scalar) => None,
        ([count, rest @ ..], _) if rest.iter().eq(&row.shape) => Some(Some(*count)),
        ([0], 0) => Some(None),
        ([len], each @ 1..) if len % each == 0 => Some(Some(len / each)),
        _ => None,
    }
}

impl Piece {
    /// Checks the buffers that `lend` gives. Each has its rows along its first axis, or is flat.
    pub fn new(role: &str, row: &[TensorType], lend: impl FnOnce(&mut dyn FnMut(Raw))) -> Result<Piece> {
        let (mut piece, mut given, mut outcome) = (Piece::default(), 0, Ok(()));
        lend(&mut |buffer| {
            if let (Some(ty), Ok(())) = (row.get(given), &outcome) {
                outcome = piece.add(role, ty, buffer);
            }
            given += 1;
        });
        if given != row.len() {
            let message = format!("the {role} have {} tensors, but {given} buffers were given", row.len());
            return Err(Error::new(ErrorKind::Shape, message));
        }
        outcome.map(|()| piece)
    }

    #[inline]
    fn add(&mut self, role: &str, ty: &TensorType, buffer: Raw) -> Result<()> {
        let number = self.columns.len();
        let Some(count) = rows_in(buffer, ty).filter(|_| buffer.dtype == ty.dtype) else {
            let kind = if buffer.dtype == ty.dtype { ErrorKind::Shape } else { ErrorKind::Type };
            let given = format!("{}{:?}", buffer.dtype, buffer.shape());
            return Err(Error::new(
                kind,
                format!("buffer {number} of the {role} should have rows of {ty}, but is {given}"),
            ));
        };
        if let Some((before, count)) = self.count.zip(count).filter(|(before, count)| before != count) {
            let message =
                format!("buffer {number} of the {role} has {count} rows, but those before it have {before}");
            return Err(Error::new(ErrorKind::Shape, message));
        }
        self.count = self.count.or(count);
        self.columns.push(Column { first: buffer.address, row_bytes: ty.count() * ty.dtype.size() });
        Ok(())
    }
}
