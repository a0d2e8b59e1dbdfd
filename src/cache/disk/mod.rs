//! The cache on disk: a file for each kernel, in a folder that any number of processes share.
//!
//! A file is written under a name of its own and then renamed, so a reader sees all of it or none. It is not
//! synced: what a crash damages fails its checksum. Whatever goes wrong with a file costs a compilation and no more.

mod budget;
mod private;

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use gradlift_jit::{Image, entry};
use gradlift_runtime::math::Isa;
use gradlift_runtime::{Error, ErrorKind, Result};

use super::Key;
use crate::{Backend, Options};

const DEFAULT_LIMIT: u64 = 256 << 20;
/// The extensions of a finished file and of one that is being written.
const FINISHED: &str = "kernel";
const PARTIAL: &str = "partial";

/// A folder that only this user can write to.
pub(crate) struct Disk {
    folder: PathBuf,
    limit: u64,
}

/// The value of an environment variable that is set and not empty.
fn variable(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

fn limit_from_environment() -> Result<u64> {
    let Some(text) = variable("GRADLIFT_CACHE_BYTES") else { return Ok(DEFAULT_LIMIT) };
    text.to_str().and_then(|text| text.parse().ok()).ok_or_else(|| {
        Error::new(
            ErrorKind::DiskCache,
            format!("GRADLIFT_CACHE_BYTES must be a number of bytes, not {text:?}"),
        )
    })
}

/// `key`, and what else decides whether another process can run its code.
fn full_key(key: &Key) -> Vec<u8> {
    // Constants are folded by the math routines, whose last bits depend on the instruction set.
    static COMPILER: LazyLock<String> = LazyLock::new(|| {
        let (build, routines) = (env!("GRADLIFT_FINGERPRINT"), Isa::chosen().name());
        format!("{build} {} {} {routines}\n", gradlift_jit::CRANELIFT_VERSION, std::env::consts::OS)
    });
    [COMPILER.as_bytes(), &key.bytes].concat()
}

impl Disk {
    /// The folder that the options or the environment name, made if need be. `None` if they name none, or if it
    /// cannot be made; an error if it cannot be trusted.
    pub fn open(options: &Options) -> Result<Option<Disk>> {
        let named = || variable("GRADLIFT_CACHE_DIR").map(PathBuf::from);
        let folder = options.disk_cache.as_deref().map(Path::to_owned).or_else(named);
        let Some(folder) = folder.filter(|folder| *folder != *"" && options.backend == Backend::Jit) else {
            return Ok(None);
        };
        let limit = options.disk_cache_limit.map_or_else(limit_from_environment, Ok)?;
        // If this fails, the next line finds out whether it matters.
        let _ = private::create_folder(&folder);
        let Ok(metadata) = fs::metadata(&folder) else { return Ok(None) };
        let objection =
            if metadata.is_dir() { private::objection(&metadata) } else { Some("it is not a folder") };
        if let Some(objection) = objection {
            let message = format!("cannot keep machine code in {}: {objection}", folder.display());
            return Err(Error::new(ErrorKind::DiskCache, message));
        }
        Ok(Some(Disk { folder, limit }))
    }

    fn path(&self, key: &[u8]) -> PathBuf {
        self.folder.join(entry::name(key)).with_extension(FINISHED)
    }

    /// The image that this compiler stored for `key`, if its file is whole and nobody else could have written it.
    pub fn load(&self, key: &Key) -> Option<Image> {
        let key = full_key(key);
        let mut file = private::file().read(true).open(self.path(&key)).ok()?;
        // Asked of the open file, so it holds even if the folder has been swapped since it was checked.
        let trusted = |metadata: &fs::Metadata| {
            metadata.is_file() && private::objection(metadata).is_none() && metadata.len() <= self.limit
        };
        file.metadata().ok().filter(trusted)?;
        let mut contents = Vec::new();
        file.read_to_end(&mut contents).ok()?;
        let (_, image) = entry::decode(&contents).filter(|(stored, _)| **stored == key)?;
        // Eviction goes by this time. A folder that is read-only still serves.
        let _ = file.set_modified(SystemTime::now());
        Some(image)
    }

    /// Keeps `image` for `key`, if it fits and can be written.
    pub fn store(&self, key: &Key, image: &Image) {
        static WRITES: AtomicU64 = AtomicU64::new(0);
        let key = full_key(key);
        let (path, contents) = (self.path(&key), entry::encode(&key, image));
        let writer = format!("{}-{}.{PARTIAL}", std::process::id(), WRITES.fetch_add(1, Ordering::Relaxed));
        let partial = path.with_extension(writer);
        let write = || -> io::Result<()> {
            budget::make_room(&self.folder, contents.len() as u64, self.limit)?;
            private::file().write(true).create_new(true).open(&partial)?.write_all(&contents)?;
            fs::rename(&partial, &path)
        };
        if write().is_err() {
            let _ = fs::remove_file(&partial);
        }
    }
}
