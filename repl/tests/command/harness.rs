//! Ways to run the command, and to judge its answers.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_gradlift");

#[derive(Debug)]
pub struct Answer {
    pub status: i32,
    pub out: String,
    pub err: String,
}

fn answer(status: i32, out: Vec<u8>, err: Vec<u8>) -> Answer {
    Answer { status, out: String::from_utf8(out).unwrap(), err: String::from_utf8(err).unwrap() }
}

/// Runs the command in this process.
pub fn run(arguments: &[&str]) -> Answer {
    let (status, out, err) = gradlift_repl::run(arguments);
    answer(status.into(), out, err)
}

/// Runs the real binary in `folder`, with `input` piped to it.
pub fn spawn(folder: &Path, arguments: &[&str], input: &str) -> Answer {
    let mut command = Command::new(BINARY);
    command
        .args(arguments)
        .current_dir(folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    answer(output.status.code().unwrap(), output.stdout, output.stderr)
}

impl Answer {
    /// The lines that `--json` printed, as a list.
    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 0, "{}", self.err);
        self.out.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
    }
}

/// What `code` prints for a person.
#[track_caller]
pub fn printed(code: &str) -> String {
    let answer = run(&["eval", code]);
    assert_eq!(answer.status, 0, "{code}\n{}", answer.err);
    answer.out
}

/// Whether each number is within `atol + rtol * |want|`, and all else is equal.
pub fn agrees(got: &Value, want: &Value, [rtol, atol]: [f64; 2]) -> bool {
    match (got, want) {
        (Value::Array(got), Value::Array(want)) => {
            got.len() == want.len() && got.iter().zip(want).all(|(got, want)| agrees(got, want, [rtol, atol]))
        }
        (Value::Object(_), Value::Object(want)) => {
            want.iter().all(|(key, want)| agrees(&got[key], want, [rtol, atol]))
        }
        _ => match got.as_f64().zip(want.as_f64()) {
            Some((got, want)) => (got - want).abs() <= atol + rtol * want.abs(),
            None => got == want,
        },
    }
}

/// Checks the results of `code`, given as JSON between commas, on both back ends.
#[track_caller]
pub fn gives(code: &str, want: &str) {
    let want = serde_json::from_str(&format!("[{want}]")).unwrap();
    for backend in ["jit", "interp"] {
        let got = run(&["eval", code, "--json", "--backend", backend]).json();
        assert!(agrees(&got, &want, [1e-12, 0.0]), "{backend}: {code:.300}\n got {got}\nwant {want}");
    }
}

/// Checks that `code` fails, and that the first line of the report or its help holds all of `words`.
#[track_caller]
pub fn refuses(code: &str, words: &[&str]) {
    let answer = run(&["eval", code]);
    let said: String =
        answer.err.lines().filter(|line| line.starts_with("error") || line.starts_with("help")).collect();
    assert!(answer.status == 1 && words.iter().all(|word| said.contains(word)), "{code:.300}\n{answer:?}");
}

/// A file in `folder`, as the language spells its path.
pub fn quoted(folder: &tempfile::TempDir, name: &str) -> String {
    format!("\"{}\"", folder.path().join(name).display())
}
