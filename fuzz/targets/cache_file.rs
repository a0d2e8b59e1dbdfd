//! Any bytes are either refused as an entry of the disk cache, or are exactly the entry that they decode to.
//! The code in them is never loaded.
#![no_main]

use gradlift_jit::Image;
use gradlift_jit::entry::{MAGIC, decode, encode, seal};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // A right header and checksum let the bytes reach what lies behind them.
    for file in [bytes.to_vec(), seal([&MAGIC[..], bytes].concat())] {
        if let Some((key, image)) = decode(&file) {
            assert_eq!(encode(key, &image), file);
        }
    }
    if let Some(image) = Image::from_bytes(bytes) {
        assert_eq!(image.to_bytes(), bytes);
    }
});
