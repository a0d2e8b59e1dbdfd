//! The routines as compiled code calls them, on every instruction set that this CPU has.

mod accuracy;
mod calls;
mod reference;
mod same_bits;
