//! A compiled kernel as plain data, and its encoding.

use gradlift_runtime::linalg;
use gradlift_runtime::math::{Isa, Routine};

use crate::frame::Link;

/// Machine code without relocations, its constants and its memory needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    /// That of the routines which it calls.
    pub(crate) isa: Isa,
    pub(crate) code: Vec<u8>,
    /// The offset and the length of each function. The first is the entry point.
    pub(crate) functions: Vec<(usize, usize)>,
    pub(crate) links: Vec<Link>,
    pub(crate) pool: Vec<u8>,
    /// The scratch memory that all threads share.
    pub(crate) shared_bytes: usize,
    /// The scratch memory of each thread.
    pub(crate) block_bytes: usize,
    /// Whether more than one thread may use its scratch memory.
    pub(crate) parallel: bool,
}

impl Image {
    /// Whether it has steps that threads share out.
    pub fn is_parallel(&self) -> bool {
        self.parallel
    }

    /// The image as little-endian 64-bit numbers, each list after its length, and then the code and the pool.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut numbers = vec![
            self.isa as usize,
            self.shared_bytes,
            self.block_bytes,
            self.parallel.into(),
            self.functions.len(),
        ];
        numbers.extend(self.functions.iter().flat_map(|&(offset, len)| [offset, len]));
        numbers.push(self.links.len());
        numbers.extend(self.links.iter().flat_map(|link| match *link {
            Link::Pool => [0, 0],
            Link::Matmul(slot) => [1, slot],
            Link::Linalg => [2, 0],
            Link::Parallel => [3, 0],
            Link::Math(slot) => [4, slot],
            Link::Function(number) => [5, number],
            Link::InPlace => [6, 0],
            Link::Divide => [7, 0],
            Link::Report => [8, 0],
            Link::Tasks(number) => [9, number],
        }));
        numbers.extend([self.code.len(), self.pool.len()]);
        let header = numbers.into_iter().flat_map(|number| (number as u64).to_le_bytes());
        header.chain(self.code.iter().chain(&self.pool).copied()).collect()
    }

    /// The image that [`Image::to_bytes`] encoded, or `None` if the bytes are malformed.
    pub fn from_bytes(mut bytes: &[u8]) -> Option<Image> {
        let mut number = || {
            let (first, rest) = bytes.split_first_chunk()?;
            bytes = rest;
            usize::try_from(u64::from_le_bytes(*first)).ok()
        };
        let isa = Isa::ALL.get(number()?).copied().filter(|isa| isa.is_available())?;
        let (shared_bytes, block_bytes, parallel) =
            (number()?, number()?, number().filter(|&flag| flag < 2)? == 1);
        let functions: Vec<_> =
            (0..number()?).map(|_| Some((number()?, number()?))).collect::<Option<_>>()?;
        let links = (0..number()?).map(|_| match (number()?, number()?) {
            (0, 0) => Some(Link::Pool),
            (1, slot) if slot < linalg::PRODUCT_SLOTS => Some(Link::Matmul(slot)),
            (2, 0) => Some(Link::Linalg),
            (3, 0) => Some(Link::Parallel),
            (4, slot) if slot < Routine::SLOTS => Some(Link::Math(slot)),
            (5, function) if function < functions.len() => Some(Link::Function(function)),
            (6, 0) => Some(Link::InPlace),
            (7, 0) => Some(Link::Divide),
            (8, 0) => Some(Link::Report),
            (9, function) if function < functions.len() => Some(Link::Tasks(function)),
            _ => None,
        });
        let links = links.collect::<Option<_>>()?;
        let (code_len, pool_len) = (number()?, number()?);
        let (code, pool) = bytes.split_at_checked(code_len)?;
        let inside = |&(offset, len): &(usize, usize)| {
            len > 0 && offset.checked_add(len).is_some_and(|end| end <= code.len())
        };
        let whole = pool.len() == pool_len && !functions.is_empty() && functions.iter().all(inside);
        whole.then(|| Image {
            isa,
            code: code.into(),
            functions,
            links,
            pool: pool.into(),
            shared_bytes,
            block_bytes,
            parallel,
        })
    }
}
