//! The user's files: arrays as `npy` or as a `table` of text, read whole and replaced atomically.

mod csv;
mod npy;
pub mod table;

use std::borrow::Cow;
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use gradlift::Array;
use gradlift::stats::Draws;

use crate::diagnostic::{Diagnostic, Result};

/// A path as the user typed it, where `~/` is the home folder.
pub fn path(text: &str) -> PathBuf {
    match text.strip_prefix("~/").zip(std::env::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => text.into(),
    }
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|error| {
        let reason =
            if error.kind() == io::ErrorKind::NotFound { "no such file".into() } else { error.to_string() };
        Diagnostic::new(format!("cannot read `{}`: {reason}", path.display()))
    })
}

/// UTF-8, or what a byte-order mark says.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// The array in a file, and warnings about what was left out.
pub fn load(path: &Path, request: &table::Request) -> Result<(Array, Vec<String>)> {
    let bytes = read(path)?;
    let is_npy = bytes.starts_with(npy::MAGIC) || has_extension(path, "npy");
    let loaded = match is_npy {
        true if !request.columns.is_empty() => {
            Err(Diagnostic::new("an NPY file has no named columns").help("index the array: `x[:, 0]`"))
        }
        true if request.skip > 0 || !request.words.is_empty() => Err(Diagnostic::new(
            "an NPY file has no lines or text: `skip=`, `missing=`, `na=` and `levels=` are for tables",
        )),
        true => npy::read(&bytes).map(|array| (array, Vec::new())),
        false if bytes.starts_with(b"PK\x03\x04") => {
            Err(Diagnostic::new("it is a zip archive, such as a workbook or an NPZ file")
                .help("save it as CSV or NPY"))
        }
        false => csv::read(&decode(&bytes), request),
    };
    loaded.map_err(|error| error.about(&format!("cannot load `{}`", path.display())))
}

pub fn save(path: &Path, array: &Array) -> Result<()> {
    if has_extension(path, "npy") {
        replace(path, |out| npy::write(out, array))
    } else if has_extension(path, "csv") {
        replace(path, |out| csv::write(out, array))
    } else {
        Err(Diagnostic::new(format!("cannot tell the format of `{}`", path.display()))
            .help("end the name in .npy or .csv"))
    }
}

/// As CmdStan does, it numbers the files if there are several chains: `fit_1.csv`, `fit_2.csv` and so on.
pub fn save_draws(path: &Path, draws: &Draws) -> Result<()> {
    if !has_extension(path, "csv") {
        return Err(Diagnostic::new(format!(
            "cannot save draws to `{}`: the name must end in .csv",
            path.display()
        )));
    }
    (0..draws.chains()).try_for_each(|chain| {
        let mut name = path.file_stem().unwrap_or_default().to_owned();
        name.push(format!("_{}.csv", chain + 1));
        let own = if draws.chains() == 1 { path.into() } else { path.with_file_name(name) };
        replace(&own, |out| draws.write_csv(chain, out))
    })
}

/// Writes a new file beside `path` and renames it, so that a failure leaves the old one whole.
pub fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let attempt = || {
        // Through a link, it is the target that is replaced.
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let old = fs::metadata(&target).ok();
        match &old {
            Some(old) if !old.is_file() => return Err(io::Error::other("it is not a plain file")),
            Some(old) if old.permissions().readonly() => return Err(io::Error::other("it is read-only")),
            _ => {}
        }
        let folder =
            target.parent().filter(|folder| folder.is_dir()).ok_or(io::Error::other("no such folder"))?;
        let file = tempfile::Builder::new()
            .prefix(".gradlift")
            .make_in(folder, |path| fs::File::create_new(path))?;
        old.map_or(Ok(()), |old| file.as_file().set_permissions(old.permissions()))?;
        let mut out = BufWriter::new(file.as_file());
        write(&mut out)?;
        out.into_inner()?.sync_all()?;
        file.persist(&target).map(drop).map_err(|failure| failure.error)
    };
    attempt()
        .map_err(|error: io::Error| Diagnostic::new(format!("cannot write `{}`: {error}", path.display())))
}
