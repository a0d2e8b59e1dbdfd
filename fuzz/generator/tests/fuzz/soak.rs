//! The `soak` command.

use std::process::Command;

#[test]
fn a_program_that_runs_out_of_time_is_named_and_the_run_goes_on() {
    let mut soak = Command::new(env!("CARGO_BIN_EXE_soak"));
    // No process starts, let alone checks a huge program, in no time.
    let output = soak.args(["--huge", "2"]).env("SOAK_SECONDS", "0").output().unwrap();
    let said = String::from_utf8(output.stdout).unwrap();
    assert!(said.contains("seed 1: no answer") && said.contains(" 2 ran out of time"), "{said}");
}
