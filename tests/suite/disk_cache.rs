//! The disk cache, between real processes: this test binary runs itself as each of them.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use gradlift::prelude::*;
use gradlift::{ErrorKind, Result, cache};

/// What each process does: checks `KERNELS` programs against plain Rust, and prints where their code came from.
#[test]
#[ignore = "the other tests run it"]
fn process() -> Result<()> {
    let count: u32 = std::env::var("KERNELS").map_or(0, |count| count.parse().unwrap());
    let options = Options::new().assume_finite(std::env::var_os("FINITE").is_some());
    // The process limits itself: an emulator writes files of its own as it starts one.
    if std::env::var_os("DIE_AFTER_100_BYTES").is_some() {
        for (resource, bytes) in [(libc::RLIMIT_FSIZE, 100), (libc::RLIMIT_CORE, 0)] {
            let limit = libc::rlimit { rlim_cur: bytes, rlim_max: bytes };
            // SAFETY: the limit is valid for the call.
            assert_eq!(unsafe { libc::setrlimit(resource, &limit) }, 0);
        }
    }
    for factor in (2..count + 2).map(f64::from) {
        let f = jit(|x: Tensor, i: Tensor| (x * factor).exp().at(i)).with(&options);
        assert!((f.call(([0.0, 1e-3], 1))?.item()? - (1e-3 * factor).exp()).abs() < 1e-14);
        assert_eq!(f.call(([0.0, 1e-3], 2)).unwrap_err().location().unwrap().line(), line!() - 2);
    }
    println!("compiled {} and loaded {}.", cache::stats().misses, cache::stats().disk_hits);
    Ok(())
}

/// A folder for one test, which does not exist yet and is deleted afterwards.
struct Folder(PathBuf);

impl Folder {
    fn new(test: &str) -> Folder {
        Folder(Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{test}-{}", std::process::id())))
    }

    fn command(&self, kernels: u32) -> Command {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["disk_cache::process", "--exact", "--ignored", "--nocapture"]);
        command.env("GRADLIFT_CACHE_DIR", &self.0).env("KERNELS", kernels.to_string());
        command.env_remove("GRADLIFT_CACHE_BYTES").env_remove("GRADLIFT_ISA");
        command
    }

    fn entries(&self) -> Vec<PathBuf> {
        let paths = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path());
        paths.filter(|path| path.extension().is_some_and(|extension| extension == "kernel")).collect()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// How many kernels the process compiled, and how many it loaded.
#[track_caller]
fn counts(command: &mut Command) -> (u32, u32) {
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{text}{}", String::from_utf8_lossy(&output.stderr));
    let after = |word| text.split_once(word).unwrap().1.split([' ', '.']).next().unwrap().parse().unwrap();
    (after("compiled "), after("loaded "))
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

#[test]
fn a_second_process_loads_and_compiles_nothing() {
    let folder = Folder::new("second");
    assert_eq!(counts(&mut folder.command(2)), (2, 0));
    assert_eq!(counts(&mut folder.command(3)), (1, 2));
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&folder.0), mode(&folder.entries()[0])), (0o700, 0o600));
}

#[test]
fn other_options_and_instruction_sets_have_entries_of_their_own() {
    let folder = Folder::new("options");
    assert_eq!(counts(&mut folder.command(1)), (1, 0));
    assert_eq!(counts(folder.command(1).env("FINITE", "1")), (1, 0));
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        assert_eq!(counts(folder.command(1).env("GRADLIFT_ISA", "portable")), (1, 0));
    }
    assert_eq!(counts(folder.command(1).env("GRADLIFT_CACHE_DIR", "")), (1, 0));
    assert_eq!(counts(&mut folder.command(1)), (0, 1));
}

#[test]
fn a_damaged_or_foreign_entry_costs_one_compilation() {
    let folder = Folder::new("damaged");
    counts(&mut folder.command(2));
    let [entry, other] = &folder.entries()[..] else { panic!("two entries") };
    let whole = fs::read(entry).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() - 40] ^= 1;
    let contents = [
        &[][..],
        &whole[..whole.len() / 2],
        &[&whole[..], &[0]].concat(),
        &flipped,
        &fs::read(other).unwrap(),
    ];
    for contents in contents {
        fs::write(entry, contents).unwrap();
        assert_eq!(counts(&mut folder.command(2)), (1, 1));
        assert_eq!(fs::read(entry).unwrap(), whole);
    }

    // Whole, but another user could have written it.
    set_mode(entry, 0o666);
    assert_eq!(counts(&mut folder.command(2)), (1, 1));
    let elsewhere = folder.0.join("elsewhere");
    fs::rename(entry, &elsewhere).unwrap();
    symlink(&elsewhere, entry).unwrap();
    assert_eq!(counts(&mut folder.command(2)), (1, 1));
    assert_eq!(counts(&mut folder.command(2)), (0, 2));
}

#[test]
fn what_cannot_be_written_is_compiled_each_time() {
    let folder = Folder::new("unwritable");
    counts(&mut folder.command(1));
    let entry = &folder.entries()[0];
    // A folder in its place stops even the superuser.
    fs::remove_file(entry).unwrap();
    fs::create_dir(entry).unwrap();
    assert_eq!([counts(&mut folder.command(1)), counts(&mut folder.command(1))], [(1, 0); 2]);
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 2, "a partial file was left");
    let impossible = folder.0.join("gradlift.ledger/below a file");
    assert_eq!(counts(folder.command(1).env("GRADLIFT_CACHE_DIR", impossible)), (1, 0));
}

#[test]
fn a_folder_that_others_can_write_to_is_refused_with_the_reason() {
    let folder = Folder::new("refused");
    fs::create_dir_all(&folder.0).unwrap();
    let attempt = || jit(|x: Tensor| x + 0.71875).with(Options::new().disk_cache(&folder.0)).call(0.0);
    for mode in [0o770, 0o707, 0o1777] {
        set_mode(&folder.0, mode);
        let error = attempt().unwrap_err();
        assert!(error.kind() == ErrorKind::DiskCache && error.message().contains("other users"), "{error}");
    }
    assert!(folder.entries().is_empty());
    set_mode(&folder.0, 0o755);
    assert_eq!((attempt(), folder.entries().len()), (Ok(0.71875.into()), 1));
    // Only the superuser can give a folder away.
    if chown(&folder.0, Some(54321), None).is_ok() {
        assert!(attempt().unwrap_err().message().contains("another user"));
    }
}

#[test]
fn the_limit_holds_and_spares_other_files() {
    let folder = Folder::new("limit");
    counts(&mut folder.command(12));
    let (notes, abandoned) =
        (folder.0.join("notes.kernel.txt"), folder.0.join(format!("{:032}.1-0.partial", 0)));
    fs::write(&notes, "mine").unwrap();
    fs::write(&abandoned, "half").unwrap();
    assert_eq!(counts(folder.command(40).env("GRADLIFT_CACHE_BYTES", "32768")), (28, 12));
    assert!((4..=8).contains(&folder.entries().len()), "{:?}", folder.entries());
    assert!(notes.exists() && !abandoned.exists());
    let output = folder.command(1).env("GRADLIFT_CACHE_BYTES", "lots").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("GRADLIFT_CACHE_BYTES must be a number"));
}

#[test]
fn writers_that_race_or_are_killed_leave_only_whole_entries() {
    let folder = Folder::new("killed");
    for round in 1..=4 {
        let start = || folder.command(100_000).stdout(Stdio::null()).spawn().unwrap();
        let mut writers = [start(), start(), start()];
        while folder.entries().len() < 5 * round {
            assert!(writers.iter_mut().all(|writer| writer.try_wait().unwrap().is_none()));
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        for writer in &mut writers {
            writer.kill().unwrap();
            writer.wait().unwrap();
        }
    }
    let kept = folder.entries().len() as u32;
    assert_eq!(counts(&mut folder.command(kept + 1)), (1, kept));
}

#[test]
fn a_writer_that_dies_in_mid_write_leaves_no_entry() {
    let folder = Folder::new("mid-write");
    let writer = folder.command(1).env("DIE_AFTER_100_BYTES", "1").output().unwrap();
    assert_eq!(writer.status.code(), None, "a signal should have ended it");
    let sizes = fs::read_dir(&folder.0).unwrap().map(|entry| entry.unwrap().metadata().unwrap().len());
    assert_eq!((sizes.max(), folder.entries().len()), (Some(100), 0));
    assert_eq!([counts(&mut folder.command(1)), counts(&mut folder.command(1))], [(1, 0), (0, 1)]);
}
