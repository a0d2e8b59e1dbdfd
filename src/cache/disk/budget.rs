//! Keeps the folder within its limit, without listing it at every write.
//!
//! The length of a ledger file counts the blocks in use. Each writer appends to it first, which needs no lock, and
//! the one that finds it over the limit lists the folder, deletes what was used longest ago and corrects it. Writes
//! that race with that can go uncounted until the next listing, so the limit holds to within those.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{FINISHED, PARTIAL, private};

/// Files take whole blocks of about this size.
const BLOCK: u64 = 4096;
const LEDGER: &str = "gradlift.ledger";

/// Accounts for a file of `bytes` that is about to be written. Fails if it could never fit.
pub(super) fn make_room(folder: &Path, bytes: u64, limit: u64) -> io::Result<()> {
    let (blocks, limit) = (bytes.div_ceil(BLOCK), limit / BLOCK);
    if blocks > limit {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let mut ledger = private::file().append(true).create(true).open(folder.join(LEDGER))?;
    io::copy(&mut io::repeat(0).take(blocks), &mut ledger)?;
    let counted = ledger.metadata()?.len();
    // A new ledger knows nothing of what is there.
    if counted > limit || counted == blocks {
        // A quarter is freed beyond the need, so that listings are rare.
        let target = if counted > limit { limit - limit / 4 } else { limit };
        ledger.set_len(shrink(folder, target.saturating_sub(blocks))? + blocks)?;
    }
    Ok(())
}

/// Whether the cache gave a file this name. It deletes no other.
fn is_ours(name: &str) -> bool {
    let (Some((stem, _)), Some((_, extension))) = (name.split_once('.'), name.rsplit_once('.')) else {
        return false;
    };
    stem.len() == 32
        && stem.bytes().all(|c| c.is_ascii_hexdigit())
        && [FINISHED, PARTIAL].contains(&extension)
}

/// Deletes the oldest files, those of killed writers among them, down to `target` blocks. Gives the blocks left.
fn shrink(folder: &Path, target: u64) -> io::Result<u64> {
    let described = |entry: fs::DirEntry| -> Option<(SystemTime, u64, PathBuf)> {
        entry.file_name().to_str().filter(|name| is_ours(name))?;
        let metadata = entry.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len().div_ceil(BLOCK).max(1), entry.path()))
    };
    let mut files: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(described).collect();
    files.sort_unstable();
    let mut left = files.iter().map(|(_, blocks, _)| blocks).sum();
    for (_, blocks, path) in files {
        // Another process may have deleted it first.
        let gone = |error: io::Error| error.kind() == io::ErrorKind::NotFound;
        if left > target && fs::remove_file(path).map_or_else(gone, |()| true) {
            left -= blocks;
        }
    }
    Ok(left)
}
