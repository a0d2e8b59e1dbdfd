//! Tells `perf` the names of kernels, through the map file that it reads for code made at run time.

use std::fs::OpenOptions;
use std::io::Write;
use std::sync::atomic::Ordering;

use super::Code;

impl Code {
    /// Adds the functions to the map, once. A map that cannot be written costs only the names.
    pub fn name_for_perf(&self, name: &str) {
        let Some(machine) = &self.machine else { return };
        if !cfg!(target_os = "linux") || self.named.swap(true, Ordering::Relaxed) {
            return;
        }
        // The map cannot say when a name ends, so an address must never get a second one.
        machine.keep_addresses();
        let name = name.replace(char::is_control, " ");
        let line = |(address, len): (usize, usize)| format!("{address:x} {len:x} gradlift::{name}\n");
        let lines: String = machine.functions().into_iter().map(line).collect();

        // Anyone can make a link of this name, so append only to what was a plain file or nothing.
        let path = format!("/tmp/perf-{}.map", std::process::id());
        let exists = std::fs::symlink_metadata(&path).is_ok_and(|metadata| metadata.is_file());
        let file = OpenOptions::new().append(true).create_new(!exists).open(&path);
        let _ = file.and_then(|mut file| file.write_all(lines.as_bytes()));
    }
}
