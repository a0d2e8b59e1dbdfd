//! Remembers which scalars come from one operation on a tensor, so that they can share a vector again.

use gradlift_trace::graph::{Builder, Elem, Site, Type};

use super::pieces::{Cut, piece_count};

/// Where a scalar lies among like operations on independent elements.
///
/// A node of the unrolled graph that cannot fail has no use for its site, and keeps this there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lane {
    /// The operations of a line read those of lower lines, with rare exceptions.
    pub line: u32,
    /// Below [`Lane::COUNT`].
    pub index: u8,
}

impl Lane {
    /// The length of a line. A longer axis has several.
    pub const COUNT: usize = 8;
    const MARK: u32 = 1 << 31;
    const LINES: usize = Lane::MARK as usize / Lane::COUNT;

    pub fn of(site: Site) -> Option<Lane> {
        let number = site.0.checked_sub(Lane::MARK)?;
        Some(Lane { line: number / Lane::COUNT as u32, index: (number % Lane::COUNT as u32) as u8 })
    }
}

/// The lines of the tensor that is being unrolled. They run along its longest axis, which is that of a Jacobian's
/// seeds if it has one. Each of an element's operations is in a *slot*, and each slot has lines of its own.
#[derive(Default)]
pub struct Lines {
    /// The first line of the tensor, and the first that is still unused.
    first: usize,
    unused: usize,
    /// For each axis, how many lanes further the next element along it is. There are none if the tensor has no lines.
    strides: Vec<usize>,
    lines_per_slot: usize,
    /// The lane of the next operation, counted from the start of line 0.
    next: usize,
}

impl Lines {
    /// Starts on a tensor in this cut, each of whose pieces takes at most `slots` operations.
    pub fn start(&mut self, ty: &Type, cut: Cut, slots: usize) {
        let shape = &ty.shape;
        self.strides.clear();
        let longest = (0..shape.len()).rev().max_by_key(|&axis| shape[axis]);
        let Some(longest) = longest.filter(|&axis| shape[axis] > 1) else { return };
        if ty.elem != Elem::F64 || piece_count(shape, !cut) > 1 {
            return;
        }
        let mut lanes = shape[longest].next_multiple_of(Lane::COUNT);
        self.strides.extend((0..shape.len()).map(|axis| match axis == longest {
            true => 1,
            false => {
                lanes *= shape[axis];
                lanes / shape[axis]
            }
        }));
        (self.first, self.lines_per_slot) = (self.unused, lanes / Lane::COUNT);
        self.unused += slots * self.lines_per_slot;
        if self.unused > Lane::LINES {
            self.strides.clear();
        }
    }

    /// Goes to the first slot of an element.
    pub fn element(&mut self, index: &[usize]) {
        let within: usize = index.iter().zip(&self.strides).map(|(index, stride)| index * stride).sum();
        self.next = self.first * Lane::COUNT + within;
    }

    /// Puts the nodes that `build` adds, none of which can fail, in the element's next slot.
    pub fn slot<R>(&mut self, builder: &mut Builder, build: impl FnOnce(&mut Builder) -> R) -> R {
        let site = builder.site;
        if !self.strides.is_empty() {
            debug_assert!(self.next < self.unused * Lane::COUNT, "an element has more operations than slots");
            builder.site = Site(Lane::MARK + self.next as u32);
            self.next += self.lines_per_slot * Lane::COUNT;
        }
        let built = build(builder);
        builder.site = site;
        built
    }
}
