//! [`Export`]: a kernel as files that another program is built from.
//!
//! The object file comes from the compiler. An [`Interface`] describes it, and becomes a C `header` or a Rust `wrapper`.

mod cargo;
mod files;
mod header;
mod interface;
mod names;
mod wrapper;

use std::path::Path;

use gradlift_runtime::{Error, ErrorKind, Result};

use crate::Kernel;
use crate::kernel::located;
use interface::Interface;

/// Writes a kernel as an object file, for a program that carries no compiler. It needs the feature `export`.
///
/// The function takes a pointer for each tensor of the arguments and of the result, and then one to scratch memory. It
/// runs on the caller's thread, and the kernel's [`parameter`](crate::parameter)s are part of it.
///
/// ```
/// use gradlift::Export;
/// use gradlift::prelude::*;
///
/// let kernel = jit(value_and_grad(|x: Tensor| (x * x).sum())).compile([0.0; 3])?;
/// # let temporary = tempfile::tempdir().unwrap();
/// # let folder = temporary.path();
/// Export::new("bowl", &kernel).arguments(["x"]).results(["value", "slope"]).target("aarch64").write(folder)?;
/// let header = std::fs::read_to_string(folder.join("bowl.h")).unwrap();
/// assert!(header.contains("int bowl(const double *x, double *value, double *slope, void *scratch);"));
/// # Ok::<(), gradlift::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Export {
    name: String,
    kernel: Kernel,
    arguments: Option<Vec<String>>,
    results: Option<Vec<String>>,
    target: Option<String>,
    positions: Vec<String>,
}

fn texts(texts: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    texts.into_iter().map(Into::into).collect()
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Value, message)
}

impl Export {
    /// `name` is that of the function and of its files. It must be a C identifier that is free for a function to take.
    pub fn new(name: &str, kernel: &Kernel) -> Export {
        let (name, kernel) = (name.into(), kernel.clone());
        Export { name, kernel, arguments: None, results: None, target: None, positions: Vec::new() }
    }

    /// Names each tensor of the arguments, in place of `in0`, `in1` and so on.
    ///
    /// Each must be a C identifier. One that is a keyword, or is taken, gets its position after it.
    pub fn arguments(self, names: impl IntoIterator<Item = impl Into<String>>) -> Export {
        Export { arguments: Some(texts(names)), ..self }
    }

    /// Likewise names each tensor of the result, in place of `out0`, `out1` and so on.
    pub fn results(self, names: impl IntoIterator<Item = impl Into<String>>) -> Export {
        Export { results: Some(texts(names)), ..self }
    }

    /// Chooses the CPU: `host` (the default), `x86-64`, `x86-64-v2`, `x86-64-v3`, `x86-64-v4` or `aarch64`.
    ///
    /// The system is this machine's, unless `-linux`, `-macos` or `-windows` follows.
    pub fn target(self, target: &str) -> Export {
        Export { target: Some(target.into()), ..self }
    }

    /// For a [`frontend`](crate::frontend): the source position of each tag, which the messages of faults then give.
    pub fn positions(self, positions: impl IntoIterator<Item = impl Into<String>>) -> Export {
        Export { positions: texts(positions), ..self }
    }

    /// Writes `NAME.o` and the C header `NAME.h` into a folder. If it fails, files of those names stay as they were.
    #[track_caller]
    pub fn write(&self, folder: impl AsRef<Path>) -> Result<()> {
        let write = || {
            let interface = Interface::new(self, self.target.as_deref().unwrap_or("host"))?;
            let header = header::Header(&interface).to_string();
            files::replace(
                folder.as_ref(),
                &self.name,
                [("o", &interface.object.bytes), ("h", header.as_bytes())],
            )
        };
        located(write())
    }

    /// In a build script: links the kernel into the package, and writes a safe wrapper for it, as the module `NAME`.
    ///
    /// The package takes it with `include!(concat!(env!("OUT_DIR"), "/NAME.rs"));`. The system is the one that Cargo builds
    /// for. The CPU is by default this machine's, or in a cross-compilation the least that Cargo's target features allow.
    #[track_caller]
    pub fn link(&self) -> Result<()> {
        located(cargo::link(self))
    }
}
