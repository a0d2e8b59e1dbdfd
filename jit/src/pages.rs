//! Pages of code. They are written first and made executable afterwards, and are never both.
//!
//! So they are not `MAP_JIT` pages on macOS, and the write protection that each thread has for those does not apply.

use std::io;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering};

use memmap2::{Mmap, MmapMut};

use crate::CompileError;

pub struct Pages {
    map: ManuallyDrop<Mmap>,
    /// Whether they stay mapped until the process ends.
    kept: AtomicBool,
}

impl Pages {
    pub fn holding(code: &[u8]) -> Result<Pages, CompileError> {
        let map = map(code).map_err(|error| match error.kind() {
            io::ErrorKind::OutOfMemory => CompileError::OutOfMemory(code.len()),
            _ => CompileError::no_jit(format_args!("the system refuses executable pages ({error})")),
        })?;
        Ok(Pages { map: ManuallyDrop::new(map), kept: false.into() })
    }

    pub fn address(&self) -> usize {
        self.map.as_ptr() as usize
    }

    pub fn keep(&self) {
        self.kept.store(true, Ordering::Relaxed);
    }
}

fn map(code: &[u8]) -> io::Result<Mmap> {
    let mut map = MmapMut::map_anon(code.len())?;
    map.copy_from_slice(code);
    #[cfg(not(target_arch = "x86_64"))]
    // SAFETY: the range is that of the mapping.
    unsafe { icache::clear_cache(map.as_ptr().cast(), map.len()) }.map_err(io::Error::other)?;
    let map = map.make_exec()?;
    #[cfg(not(target_arch = "x86_64"))]
    icache::pipeline_flush_mt().map_err(io::Error::other)?;
    Ok(map)
}

impl Drop for Pages {
    fn drop(&mut self) {
        if !*self.kept.get_mut() {
            // SAFETY: the mapping is not used again.
            unsafe { ManuallyDrop::drop(&mut self.map) }
        }
    }
}
