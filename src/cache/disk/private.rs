//! Keeps other users from planting code in the cache, and from reading the constants in it.

pub(super) use platform::{create_folder, file, objection};

#[cfg(unix)]
mod platform {
    use std::fs::{DirBuilder, Metadata, OpenOptions};
    use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
    use std::path::Path;

    /// Makes a folder, and those above it, for this user alone.
    pub fn create_folder(path: &Path) -> std::io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)
    }

    /// Options that create a file for this user alone, follow no link and wait for no pipe.
    pub fn file() -> OpenOptions {
        let mut options = OpenOptions::new();
        options.mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
        options
    }

    /// Why a file or a folder may hold what another user wrote, and what to do.
    pub fn objection(metadata: &Metadata) -> Option<&'static str> {
        // SAFETY: `geteuid` has no preconditions.
        if metadata.uid() != unsafe { libc::geteuid() } {
            Some("it belongs to another user; choose a folder of your own")
        } else if metadata.mode() & 0o022 != 0 {
            Some("other users can write to it; choose a new folder, or empty it and run `chmod 700` on it")
        } else {
            None
        }
    }
}

#[cfg(not(unix))]
mod platform {
    use std::fs::{Metadata, OpenOptions};
    use std::path::Path;

    pub fn create_folder(path: &Path) -> std::io::Result<()> {
        std::fs::create_dir_all(path)
    }

    pub fn file() -> OpenOptions {
        OpenOptions::new()
    }

    pub fn objection(_: &Metadata) -> Option<&'static str> {
        Some("on this platform gradlift cannot tell who may write to it; run without a disk cache")
    }
}
