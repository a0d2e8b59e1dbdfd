//! Fingerprints the compiler for the disk cache's keys, so that no build loads code that another would not make.
//!
//! A published version is fixed, and pins its inner crates. A checkout can differ under one version number, so
//! there the sources count too.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

fn hash_sources(path: &Path, state: &mut DefaultHasher) -> io::Result<()> {
    if path.is_dir() {
        let mut children =
            fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        children.sort();
        children.iter().try_for_each(|child| hash_sources(child, state))?;
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        (path, fs::read(path)?).hash(state);
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let mut state = DefaultHasher::new();
    // A key spells a graph through `Hash`, whose bytes may change with Rust's version.
    let rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into())).arg("--version").output()?;
    (env!("CARGO_PKG_VERSION"), rustc.stdout).hash(&mut state);
    for folder in
        ["src", "jit", "trace", "runtime"].map(Path::new).into_iter().filter(|folder| folder.is_dir())
    {
        println!("cargo::rerun-if-changed={}", folder.display());
        hash_sources(folder, &mut state)?;
    }
    println!("cargo::rustc-env=GRADLIFT_FINGERPRINT={:016x}", state.finish());
    Ok(())
}
