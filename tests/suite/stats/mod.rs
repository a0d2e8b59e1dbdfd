//! `gradlift::stats`.

mod densities;
mod random;
mod sweep;
