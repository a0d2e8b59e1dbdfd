//! Any bytes are a well-typed program, which must keep every law.
#![no_main]

use gradlift_generator::{Program, assert_passes};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let program = Program::from_bytes(bytes);
    if !program.is_huge() {
        assert_passes(&program);
    }
});
