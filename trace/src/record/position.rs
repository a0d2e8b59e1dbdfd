//! Which place in the user's program an operation belongs to.
//!
//! That is the front end's tag if there is one. Otherwise it is the place where the user called into the library:
//! `#[track_caller]` gives it to the outermost function, which pins it for the operations that it is made of.

use std::cell::Cell;
use std::panic::Location;
use std::sync::Arc;

use gradlift_runtime::{Error, ErrorKind, Origin};
use hashbrown::HashMap;

use super::{Trace, current};
use crate::derivative::DerivativeError;
use crate::graph::{Site, deeper};

type Place = &'static Location<'static>;

thread_local! {
    static TAG: Cell<Option<u32>> = const { Cell::new(None) };
}

/// Runs `f` with `tag` as the position of every operation in it, in place of its file and line.
///
/// An error in one of them, at trace time or from the running kernel, gives the tag back as [`Error::tag`].
pub fn tagged<T>(tag: u32, f: impl FnOnce() -> T) -> T {
    struct Restore(Option<u32>);
    impl Drop for Restore {
        fn drop(&mut self) {
            TAG.set(self.0);
        }
    }
    let _restore = Restore(TAG.replace(Some(tag)));
    f()
}

/// The table that sites refer to.
#[derive(Default)]
pub(super) struct Positions {
    pub origins: Vec<Origin>,
    /// The positions that stand for a [requirement](crate::tensor::Tensor::require), with its message.
    pub requirements: Vec<(u32, Arc<str>)>,
    /// The number of each origin, by its address or tag and by which of the two that is.
    numbers: HashMap<(usize, bool), u32>,
    pin: Pin,
}

impl Positions {
    /// The position of an operation that was called from `caller`.
    pub fn origin(&self, caller: Place) -> Origin {
        TAG.get().map_or(Origin::Code(self.pin.0.unwrap_or(caller)), Origin::Tag)
    }

    pub fn site(&mut self, origin: Origin) -> Site {
        let key = match origin {
            Origin::Code(place) => (std::ptr::from_ref(place).addr(), false),
            Origin::Tag(tag) => (tag as usize, true),
        };
        Site::at(*self.numbers.entry(key).or_insert_with(|| {
            self.origins.push(origin);
            self.origins.len() as u32 - 1
        }))
    }
}

impl Trace {
    /// Moves the builder to a site of its own at the same place, whose fault has this message.
    pub fn begin_requirement(&mut self, message: &str) {
        let here = self.builder().site.position();
        let Positions { origins, requirements, .. } = &mut self.positions;
        let position = origins.len() as u32;
        origins.push(origins[here as usize]);
        requirements.push((position, message.into()));
        self.builder().site = Site::at(position);
    }

    /// A failure to differentiate, at the position of the node at fault.
    pub fn explain(&self, error: DerivativeError) -> Error {
        let origin = self.positions.origins[error.site.position() as usize];
        origin.mark(Error::new(ErrorKind::Derivative, error.to_string()))
    }
}

/// The place that operations take in place of their caller's, or none.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pin(Option<Place>);

impl Pin {
    /// Runs `f` under this pin. A transform runs its caller's closure under the pin that its caller had.
    pub fn run<T>(self, f: impl FnOnce() -> T) -> T {
        struct Restore(Pin);
        impl Drop for Restore {
            fn drop(&mut self) {
                current(|trace| trace.positions.pin = self.0);
            }
        }
        let _restore = current(|trace| Restore(std::mem::replace(&mut trace.positions.pin, self)));
        f()
    }
}

/// Runs `f` with `place` pinned, unless one is pinned already. `f` gets the pin that held before.
pub(crate) fn pinned_at<T>(place: Place, f: impl FnOnce(Pin) -> T) -> T {
    let outside = current(|trace| trace.positions.pin).unwrap_or_default();
    // Every transform, loop and branch passes here.
    deeper(|| if outside.0.is_some() { f(outside) } else { Pin(Some(place)).run(|| f(outside)) })
}

/// [`pinned_at`] the caller.
#[track_caller]
pub(crate) fn pinned<T>(f: impl FnOnce(Pin) -> T) -> T {
    pinned_at(Location::caller(), f)
}

/// Runs `f` with the caller's file and line as the position of every operation in it, for a library function that is
/// marked `#[track_caller]`. Operations that were [traced](crate::transform::with_captures) before keep their own.
#[track_caller]
pub fn at_caller<T>(f: impl FnOnce() -> T) -> T {
    pinned(|_| f())
}

/// The position that an operation would have here, for an error that is found after the trace has ended.
#[track_caller]
pub fn origin() -> Origin {
    let caller = Location::caller();
    current(|trace| trace.positions.origin(caller)).unwrap_or(Origin::Code(caller))
}
