//! The real binary in pipes: arguments, exit status and standard input.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::harness::{Answer, BINARY, run, spawn};

fn piped(arguments: &[&str], input: &str) -> Answer {
    spawn(Path::new(env!("CARGO_TARGET_TMPDIR")), arguments, input)
}

#[test]
fn options_stand_anywhere_and_code_may_start_with_a_hyphen() {
    for arguments in [["eval", "-2^2", "--json"], ["--json", "eval", "-2^2"], ["eval", "--json", "--2 - 6"]] {
        assert_eq!(run(&arguments).out, "-4.0\n");
    }
    assert_eq!(run(&["eval", "--threads=2", "--backend", "interp", "--", "-pi < 0"]).out, "true\n");
    assert!(run(&["--help"]).out.contains("gradlift eval"));
    assert_eq!(run(&["-V"]).out, format!("gradlift {}\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn a_wrong_call_has_status_2() {
    for call in [
        "eval",
        "run",
        "eval 1 2",
        "walk",
        "--jsn",
        "eval --jsn",
        "eval 1 --backend gpu",
        "eval 1 --threads 0",
    ] {
        let answer = piped(&call.split(' ').collect::<Vec<_>>(), "");
        assert!(
            answer.status == 2 && answer.out.is_empty() && answer.err.contains("--help"),
            "{call}: {answer:?}"
        );
    }
    assert_eq!(piped(&["run", "no-such-script.gl"], "").status, 1);
}

#[test]
fn a_script_stops_at_its_first_error() {
    let answer = piped(&["run", "-"], "\u{feff}1\r\noops\r\n2\r\n");
    assert_eq!((answer.status, &*answer.out), (1, "1\n"));
}

#[test]
fn piped_input_goes_on_and_a_failed_statement_changes_nothing() {
    let input = "a = 1\n(a, (b, c)) = (2, 3)\na = [1][a + 5]\nf(x) = {\n  x + a\n}\nif true { f(1) }\nelse { 0 }\n:quit\n9\n";
    let answer = piped(&[], input);
    assert_eq!((answer.status, &*answer.out), (1, "2\n"));
    assert!(answer.err.contains("<stdin>:3:5") && !answer.err.contains('\x1b'), "{}", answer.err);
    assert_eq!(piped(&[], "1 + 1").status, 0);
}

#[test]
fn other_numbers_are_a_cache_hit() {
    let script = |a, p, i| {
        format!(
            "a = {a}; y = sin(a * [1, 2]); loss(p, i) = sum((a * p - y)^2) + p[i]; g = grad(loss)({p}, {i})\n:cache\n"
        )
    };
    let answer = piped(&[], &(script(2, "[1, 1]", 0) + &script(3, "[2, 0]", 1)));
    let lines: Vec<_> = answer.out.lines().collect();
    assert!(
        lines[0].starts_with("hits 0, misses 2") && lines[1].starts_with("hits 2, misses 2"),
        "{answer:?}"
    );
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let mut command = Command::new(BINARY);
    command.args(["eval", "--json", "arange(300000)"]).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}

#[test]
fn a_script_that_loads_itself_is_stopped() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a b.gl"), ":load a b.gl").unwrap();
    assert!(spawn(folder.path(), &["run", "a b.gl"], "").err.contains("nest"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_long_program_under_a_memory_limit_runs_or_is_refused() {
    let limited = |program: String| {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("long.gl"), program).unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"ulimit -v 131072 && exec "$0" run long.gl"#, BINARY]).current_dir(folder.path());
        let output = shell.output().unwrap();
        (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    assert_eq!(limited(format!("sum([{}])", "1,-2,".repeat(600_000))), (Some(0), "-600000\n".into()));
    assert_eq!(limited(format!("x = [{}]; x[-1, 1]", "[1,2],".repeat(500_000))), (Some(0), "2\n".into()));
    for item in ["1/2,", "2i,", "1+"] {
        let (status, said) = limited(format!("sum([{}1])", item.repeat(750_000)));
        assert!(status == Some(1) && said.contains("out of memory"), "{item} {status:?} {said}");
    }
}
