//! Replaces two files that belong together: both, or neither.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use gradlift_runtime::{Error, ErrorKind, Result};
use tempfile::TempPath;

/// New contents in a file beside the one that they replace.
struct Draft {
    file: TempPath,
    target: PathBuf,
}

impl Draft {
    fn new(path: &Path, contents: &[u8]) -> io::Result<Draft> {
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
        let mut file =
            tempfile::Builder::new().prefix(".gradlift").make_in(folder, |path| File::create_new(path))?;
        old.map_or(Ok(()), |old| file.as_file().set_permissions(old.permissions()))?;
        file.write_all(contents)?;
        file.as_file().sync_all()?;
        Ok(Draft { file: file.into_temp_path(), target })
    }

    fn commit(self) -> io::Result<()> {
        self.file.persist(&self.target).map_err(|failure| failure.error)
    }
}

/// Writes the contents for each extension of `name`.
pub(super) fn replace(folder: &Path, name: &str, [first, second]: [(&str, &[u8]); 2]) -> Result<()> {
    let paths = [first.0, second.0].map(|extension| folder.join(name).with_extension(extension));
    let failed = |number: usize| {
        let path = paths[number].display();
        move |error| Error::new(ErrorKind::Other, format!("cannot write `{path}`: {error}"))
    };
    let first = Draft::new(&paths[0], first.1).map_err(failed(0))?;
    let second = Draft::new(&paths[1], second.1).map_err(failed(1))?;
    let old = first.target.exists().then(|| Draft::new(&paths[0], &fs::read(&paths[0])?));
    let (old, written) = (old.transpose().map_err(failed(0))?, first.target.clone());
    first.commit().map_err(failed(0))?;
    second.commit().map_err(|error| {
        // The error to report is the first.
        let _ = old.map_or_else(|| fs::remove_file(written), Draft::commit);
        failed(1)(error)
    })
}
