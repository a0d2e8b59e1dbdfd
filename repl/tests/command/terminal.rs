//! The real binary behind a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Child, Command};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use nix::pty::{Winsize, openpty};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::harness::BINARY;

/// What the editor sends once it is ready for keys: the start of bracketed paste.
const READY: &str = "\x1b[?2004h";

struct Terminal {
    child: Child,
    keyboard: File,
    screen: Receiver<Vec<u8>>,
    unread: Vec<u8>,
}

impl Terminal {
    fn open(home: &Path, no_color: &str) -> Terminal {
        let pty = openpty(&Winsize { ws_row: 30, ws_col: 100, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
        let side = || pty.slave.try_clone().unwrap();
        let mut command = Command::new(BINARY);
        command.current_dir(home).env("HOME", home).env("TERM", "xterm").env("NO_COLOR", no_color);
        let child = command.stdin(side()).stdout(side()).stderr(side()).spawn().unwrap();
        let (keyboard, (sender, screen)) = (File::from(pty.master), channel());
        let (mut reader, mut buffer) = (keyboard.try_clone().unwrap(), [0; 4096]);
        std::thread::spawn(move || {
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                let _ = sender.send(buffer[..length].to_vec());
            }
        });
        let mut terminal = Terminal { child, keyboard, screen, unread: Vec::new() };
        terminal.until(READY);
        terminal
    }

    /// What appears, up to and with `text`.
    fn until(&mut self, text: &str) -> String {
        loop {
            if let Some(at) = self.unread.windows(text.len()).position(|window| window == text.as_bytes()) {
                return String::from_utf8(self.unread.drain(..at + text.len()).collect()).unwrap();
            }
            match self.screen.recv_timeout(Duration::from_secs(60)) {
                Ok(bytes) => self.unread.extend(bytes),
                Err(_) => panic!("no {text:?} in {:?}", String::from_utf8_lossy(&self.unread)),
            }
        }
    }

    fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Presses the keys, and gives what appears before the next prompt.
    fn enter(&mut self, keys: &str) -> String {
        self.press(keys);
        self.until(READY)
    }

    #[track_caller]
    fn answers(&mut self, keys: &str, line: &str) {
        let shown = self.enter(keys);
        assert!(shown.contains(&format!("\n{line}\r\n")), "{shown:?}");
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn entries_span_lines_and_outlive_errors() {
    let home = tempfile::tempdir().unwrap();
    let mut terminal = Terminal::open(home.path(), "");
    terminal.enter("f(x) = {\r  x^3\r}\r");
    assert!(terminal.enter("f(oops)\r").contains("unknown name `oops`"));
    terminal.enter("half typed\x03");
    terminal.answers("grad(f)(2)\r", "12");
    terminal.press("\x04");
    assert!(terminal.child.wait().unwrap().success());
}

#[test]
fn lines_that_arrive_together_all_run() {
    let home = tempfile::tempdir().unwrap();
    let mut terminal = Terminal::open(home.path(), "");
    terminal.press("a = 6\rf(x) = {\r  a * x\r}\rf(oops)\rf(7)\r");
    terminal.until("\n42\r\n");
    // More than one read of the terminal holds.
    terminal.press(&("a = a + 1\n".repeat(300) + "a * 1000\n"));
    terminal.until("\n306000\r\n");
}

#[test]
fn history_lasts_across_runs() {
    let home = tempfile::tempdir().unwrap();
    Terminal::open(home.path(), "").answers("6 * 7\r", "42");
    Terminal::open(home.path(), "").answers("\x1b[A\r", "42");
}

#[test]
fn tab_completes_names_commands_and_paths() {
    let home = tempfile::tempdir().unwrap();
    std::fs::write(home.path().join("measurements.csv"), "4\n5\n").unwrap();
    std::fs::write(home.path().join("script.gl"), "velocity = 3").unwrap();
    let mut terminal = Terminal::open(home.path(), "");
    terminal.enter(":loa\t scr\t\r");
    terminal.answers("hessi\t(|x| x^3)(velo\t)\r", "18");
    terminal.answers("sum(load(\"meas\t\"))\r", "9");
}

#[test]
fn an_interrupt_stops_a_loop_and_keeps_the_variables() {
    let home = tempfile::tempdir().unwrap();
    let mut terminal = Terminal::open(home.path(), "");
    terminal.enter("x = 5\r");
    terminal.press("111 * 3; x = while_loop(|c| c > 0, |c| c + 1, x)\r");
    terminal.until("333");
    std::thread::sleep(Duration::from_millis(300));
    // The signal that Ctrl-C stands for. The key itself reaches only a process that this terminal controls.
    kill(Pid::from_raw(terminal.child.id() as i32), Signal::SIGINT).unwrap();
    assert!(terminal.until(READY).contains("interrupted"));
    terminal.answers("sum([x, 1])\r", "6");
}

#[test]
fn colour_unless_no_color_is_set() {
    let home = tempfile::tempdir().unwrap();
    let coloured = |no_color| {
        let shown = Terminal::open(home.path(), no_color).enter("sin(oops)\r");
        [shown.contains("\x1b[36msin"), shown.contains("\x1b[1;31merror"), shown.contains("\x1b[0m")]
    };
    assert_eq!([coloured(""), coloured("1")], [[true; 3], [false; 3]]);
}
