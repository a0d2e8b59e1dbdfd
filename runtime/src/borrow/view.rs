//! Borrowed elements of any type.

use std::marker::PhantomData;

use crate::{DType, Element};

/// Borrowed elements of any type, flat or with a shape.
///
/// Whether the shape fits the number of elements is checked by the call that the view is given to.
#[derive(Clone, Copy, Debug)]
pub struct View<'a>(Raw<'a>);

/// Elements of any type that are borrowed for writing.
#[derive(Debug)]
pub struct ViewMut<'a>(Raw<'a>, PhantomData<&'a mut ()>);

// SAFETY: a view is a shared slice of elements, which are `Sync`.
unsafe impl Send for View<'_> {}
// SAFETY: as above.
unsafe impl Sync for View<'_> {}

/// What a view knows of its shape.
#[derive(Clone, Copy, Debug)]
pub enum Extent<'a> {
    /// It is a single number.
    Scalar,
    /// It is a slice.
    Flat,
    /// It claims this shape.
    Shaped(&'a [usize]),
}

/// The parts of a view.
#[derive(Clone, Copy, Debug)]
pub struct Raw<'a> {
    /// The type of the elements.
    pub dtype: DType,
    /// The first of them. They may be written only if they came from a [`ViewMut`].
    pub address: *mut u8,
    /// How many there are.
    pub len: usize,
    /// Their shape.
    pub extent: Extent<'a>,
}

impl<'a> Raw<'a> {
    /// The parts of a view.
    #[inline(always)]
    pub fn of(view: View<'a>) -> Raw<'a> {
        view.0
    }

    /// The parts of a view that may be written.
    #[inline(always)]
    pub fn of_mut(view: ViewMut<'a>) -> Raw<'a> {
        view.0
    }

    /// The shape, in which a slice has one axis.
    #[inline(always)]
    pub fn shape(&self) -> &[usize] {
        match self.extent {
            Extent::Scalar => &[],
            Extent::Flat => std::slice::from_ref(&self.len),
            Extent::Shaped(shape) => shape,
        }
    }

    /// The bits of each element, extended with zeros. A complex element gives two.
    ///
    /// # Safety
    /// The elements can be read for as long as the iterator is in use.
    pub unsafe fn bits(self) -> impl ExactSizeIterator<Item = u64> {
        let size = self.dtype.real().size();
        // SAFETY: `k` counts the parts of the `len` elements, each of `size` bytes and aligned as its type.
        (0..self.len * (self.dtype.size() / size)).map(move |k| unsafe {
            match size {
                1 => self.address.add(k).read().into(),
                4 => self.address.cast::<u32>().add(k).read().into(),
                _ => self.address.cast::<u64>().add(k).read(),
            }
        })
    }

    /// Stores what [`Raw::bits`] gives, as far as there is room.
    ///
    /// # Safety
    /// The elements can be written.
    pub unsafe fn store_bits(self, bits: &[u64]) {
        let size = self.dtype.real().size();
        for (k, &bits) in bits.iter().enumerate().take(self.len * (self.dtype.size() / size)) {
            // SAFETY: as in `bits`, and a `bool` gets 0 or 1.
            unsafe {
                match size {
                    1 => self.address.add(k).write((bits != 0).into()),
                    4 => self.address.cast::<u32>().add(k).write(bits as u32),
                    _ => self.address.cast::<u64>().add(k).write(bits),
                }
            }
        }
    }
}

/// The bits of each element, extended with zeros. A complex element gives two.
pub fn bits(view: View<'_>) -> impl ExactSizeIterator<Item = u64> {
    // SAFETY: the iterator has the view's lifetime.
    unsafe { view.0.bits() }
}

impl<'a> View<'a> {
    /// `elements` in row-major order, as an array of this shape.
    #[inline(always)]
    pub fn new<E: Element>(elements: &'a [E], shape: &'a [usize]) -> View<'a> {
        View(Raw { extent: Extent::Shaped(shape), ..View::flat(elements).0 })
    }

    /// `elements` as a vector.
    #[inline(always)]
    pub fn flat<E: Element>(elements: &'a [E]) -> View<'a> {
        let address = elements.as_ptr().cast_mut().cast();
        View(Raw { dtype: E::DTYPE, address, len: elements.len(), extent: Extent::Flat })
    }

    /// `element` as an array of rank 0.
    #[inline(always)]
    pub fn scalar<E: Element>(element: &'a E) -> View<'a> {
        View(Raw { extent: Extent::Scalar, ..View::flat(std::slice::from_ref(element)).0 })
    }

    /// # Safety
    /// `address` has `len` elements of `dtype` that can be read for `'a`.
    #[inline(always)]
    pub(crate) unsafe fn from_raw(dtype: DType, address: *const u8, len: usize, shape: &'a [usize]) -> Self {
        View(Raw { dtype, address: address.cast_mut(), len, extent: Extent::Shaped(shape) })
    }
}

impl<'a> ViewMut<'a> {
    #[inline(always)]
    pub(crate) fn flat<E: Element>(elements: &'a mut [E]) -> ViewMut<'a> {
        let (len, address) = (elements.len(), elements.as_mut_ptr().cast());
        ViewMut(Raw { dtype: E::DTYPE, address, len, extent: Extent::Flat }, PhantomData)
    }

    /// # Safety
    /// `address` has `len` elements of `dtype` that nothing else touches for `'a`.
    #[inline(always)]
    pub(crate) unsafe fn from_raw(dtype: DType, address: *mut u8, len: usize, shape: &'a [usize]) -> Self {
        ViewMut(Raw { dtype, address, len, extent: Extent::Shaped(shape) }, PhantomData)
    }
}
