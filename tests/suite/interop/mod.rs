//! The cargo features. These tests run with `--all-features`.

#[cfg(feature = "argmin")]
mod argmin;
#[cfg(feature = "faer")]
mod faer;
#[cfg(feature = "ipopt")]
mod ipopt;
#[cfg(any(feature = "faer", feature = "nalgebra", feature = "ndarray"))]
mod layout;
#[cfg(feature = "nalgebra")]
mod nalgebra;
#[cfg(feature = "ndarray")]
mod ndarray;
#[cfg(feature = "nuts-rs")]
mod nuts;
#[cfg(feature = "serde")]
mod serde;
