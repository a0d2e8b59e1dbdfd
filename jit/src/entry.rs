//! The file in which the disk cache keeps an image.
//!
//! It is [`MAGIC`], the key's length as 8 little-endian bytes, the key, the image, and a 128-bit checksum of all
//! that. The whole key is there, so a file under the wrong name is never taken for another program's.

use xxhash_rust::xxh3::xxh3_128;

use crate::Image;

/// How every entry begins. The number is that of this layout.
pub const MAGIC: &[u8] = b"gradlift kernel 1\n";

/// The file for an image and its key.
pub fn encode(key: &[u8], image: &Image) -> Vec<u8> {
    seal([MAGIC, &(key.len() as u64).to_le_bytes(), key, &image.to_bytes()].concat())
}

/// `contents` with its checksum after it.
pub fn seal(mut contents: Vec<u8>) -> Vec<u8> {
    contents.extend(xxh3_128(&contents).to_le_bytes());
    contents
}

/// The key and the image in a file, or `None` if it is not exactly what [`encode`] gave.
pub fn decode(file: &[u8]) -> Option<(&[u8], Image)> {
    let (contents, checksum) = file.split_last_chunk()?;
    if xxh3_128(contents) != u128::from_le_bytes(*checksum) {
        return None;
    }
    let (length, rest) = contents.strip_prefix(MAGIC)?.split_first_chunk()?;
    let (key, image) = rest.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)?;
    Some((key, Image::from_bytes(image)?))
}

/// The stem of the name of a key's file.
pub fn name(key: &[u8]) -> String {
    format!("{:032x}", xxh3_128(key))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_truncation_and_every_flipped_bit_is_refused() {
        let image = Image {
            isa: gradlift_runtime::math::Isa::Portable,
            code: vec![7; 20],
            functions: vec![(0, 20)],
            links: Vec::new(),
            pool: vec![1, 2],
            shared_bytes: 0,
            block_bytes: 0,
            parallel: false,
        };
        let file = encode(b"key", &image);
        assert_eq!(decode(&file), Some((&b"key"[..], image)));
        for len in 0..file.len() {
            assert_eq!(decode(&file[..len]), None);
            assert_eq!(decode(&seal(file[..len].to_vec())).is_some(), len == file.len() - 16);
        }
        for bit in 0..8 * file.len() {
            let mut altered = file.clone();
            altered[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(decode(&altered), None);
        }
    }
}
