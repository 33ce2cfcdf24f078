//! `tidelog repl` on a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::ptr::null_mut;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use crate::common::Folder;

const PATIENCE: Duration = Duration::from_secs(60);
/// The line editor switches on bracketed paste when it starts to read a line.
const READY: &str = "\x1b[?2004h";

struct Terminal {
    child: Child,
    keyboard: File,
    screen: Receiver<u8>,
}

impl Terminal {
    fn open(folder: &Folder, arguments: &[&str]) -> Terminal {
        Terminal::redirected(folder, arguments, None)
    }

    fn redirected(folder: &Folder, arguments: &[&str], output: Option<File>) -> Terminal {
        let (mut ours, mut theirs) = (0, 0);
        // SAFETY: `openpty` fills in two new descriptors, each of which gets one owner.
        let (keyboard, device) = unsafe {
            assert_eq!(libc::openpty(&mut ours, &mut theirs, null_mut(), null_mut(), null_mut()), 0);
            (File::from_raw_fd(ours), File::from_raw_fd(theirs))
        };
        let mut command = folder.command(arguments);
        command.env("TERM", "xterm").env("XDG_STATE_HOME", folder.path()).env_remove("NO_COLOR");
        command
            .stdin(device.try_clone().unwrap())
            .stdout(output.unwrap_or_else(|| device.try_clone().unwrap()))
            .stderr(device);
        // SAFETY: both calls are safe after a fork. They make Ctrl-C on this terminal reach the child alone.
        unsafe {
            command.pre_exec(|| {
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY as _, 0);
                Ok(())
            });
        }
        let (child, (sender, screen)) = (command.spawn().unwrap(), channel());
        let shown = std::io::BufReader::new(keyboard.try_clone().unwrap()).bytes();
        std::thread::spawn(move || shown.map_while(Result::ok).try_for_each(|byte| sender.send(byte)));
        let mut terminal = Terminal { child, keyboard, screen };
        terminal.wait_for(READY);
        terminal
    }

    fn wait_for(&mut self, text: &str) {
        let mut seen = Vec::new();
        while !seen.ends_with(text.as_bytes()) {
            let byte = self.screen.recv_timeout(PATIENCE);
            seen.push(byte.unwrap_or_else(|_| panic!("no {text:?} in {:?}", String::from_utf8_lossy(&seen))));
        }
    }

    /// Types `keys`, and waits for each of `replies` in turn.
    fn press(&mut self, keys: &str, replies: &[&str]) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        replies.iter().for_each(|reply| self.wait_for(reply));
    }

    fn leave(mut self) {
        self.press("\x04", &[]);
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

#[test]
fn lines_are_completed_coloured_continued_and_remembered() {
    let folder = Folder::with(&[("bells.lars", "stream ringing(bell).")]);
    let mut terminal = Terminal::open(&folder, &["repl"]);
    terminal.press(":lo\t be\t\r", &["bells.lars", READY]);
    terminal.press("loud(B) :-\r", &["\x1b[33mB\x1b[0m"]);
    terminal.press("ringi\t(B).\r", &[READY]);
    terminal.press("@7 ringing(a).\r", &["@7 +loud(a).", "@7> "]);
    terminal.press("6 * 7 = X\x01?- \r", &["X = 42", "@7> "]);
    terminal.leave();

    let mut terminal = Terminal::open(&folder, &["repl"]);
    terminal.press("\x1b[A\r", &["X = 42", "tidelog> "]);
    terminal.leave();
}

#[test]
fn ctrl_c_stops_an_evaluation_or_a_line_and_keeps_the_session() {
    let folder = Folder::with(&[("count.lars", "stream go. n(now) :- [past] some go. @0 go.")]);
    let mut terminal = Terminal::open(&folder, &["repl", "count.lars"]);
    terminal.press("kept(1).\r", &[READY, "@0> "]);
    terminal.press(":step 1000000000000\r", &["@5 +n(5)."]);
    terminal.press("\x03", &["interrupted", "> "]);
    terminal.press("half(\x03", &[READY]);
    terminal.press("?- kept(X).\r", &["X = 1", "> "]);
    terminal.leave();
}

#[test]
fn a_file_that_failed_to_load_is_tried_again_by_a_reload() {
    let folder = Folder::with(&[("p.lars", "p(1")]);
    let mut terminal = Terminal::open(&folder, &["repl", "p.lars"]);
    terminal.press(":help\r", &["Ctrl-D", READY]);
    folder.write("p.lars", "p(1).");
    terminal.press(":reload\r", &["+p(1).", READY]);
    terminal.press("\x1b[200~q(2).\n?- q(X).\x1b[201~\r", &["X = 2", READY]);
    terminal.leave();
}

#[test]
fn an_edit_starts_from_the_old_text_and_goes_on_after_an_error() {
    let mut terminal = Terminal::open(&Folder::with(&[]), &["repl"]);
    terminal.press("p(1).\r", &["+p(1).", READY]);
    terminal.press(":edit p\r", &["edit> "]);
    terminal.press("\x7f\x7f, X).\r", &["unbound-variable", "edit> "]);
    terminal.press("\x7f\x7f\x7f2).\r", &["-p(1).", "+p(1,2).", "tidelog> "]);
    terminal.press(":edit 1\r", &["edit> "]);
    terminal.press("\x03", &["tidelog> "]);
    terminal.leave();
}

#[test]
fn the_prompt_stays_on_the_terminal_when_the_results_are_redirected() {
    let folder = Folder::with(&[]);
    let mut terminal = Terminal::redirected(&folder, &["repl"], File::create(folder.path().join("out")).ok());
    terminal.press("p(1).\r", &[READY, "tidelog> "]);
    terminal.leave();
    assert_eq!(folder.read("out"), "+p(1).\n");
}
