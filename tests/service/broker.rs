//! Runs the recipe of `docs/operating.md` against Mosquitto, on loopback.

use std::fs::File;
use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use super::Folder;

/// A shell command with all that it starts.
struct Job(std::process::Child);

impl Drop for Job {
    fn drop(&mut self) {
        // SAFETY: the group is that of a child that has not been waited for.
        unsafe { libc::killpg(self.0.id() as libc::pid_t, libc::SIGKILL) };
        self.0.wait().ok();
    }
}

#[test]
#[ignore = "needs mosquitto and mosquitto-clients"]
fn the_recipe_for_a_broker_keeps_its_windows_through_a_kill() {
    let (page, folder) = (include_str!("../../docs/operating.md"), Folder::with(&[]));
    for name in ["heat.lars", "relay.sh"] {
        folder.write(name, page.split_once(&format!(" {name}\n")).unwrap().1.split_once("```").unwrap().0);
    }
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    folder.write("broker.conf", format!("listener {port} 127.0.0.1\nallow_anonymous true\nlog_type subscribe\n"));
    let binaries = Path::new(env!("CARGO_BIN_EXE_tidelog")).parent().unwrap();
    let start = |line: &str| {
        let log = File::options().append(true).create(true).open(folder.path().join("stderr")).unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-c", line]).current_dir(folder.path()).process_group(0).stdin(Stdio::null()).stderr(log);
        shell.env("PATH", format!("{}:{}:/usr/sbin", binaries.display(), std::env::var("PATH").unwrap()));
        Job(shell.env("BROKER", format!("-h 127.0.0.1 -p {port}")).spawn().unwrap())
    };
    let publish = |sensor: &str| {
        let line = format!(
            r#"mosquitto_pub $BROKER -q 1 -t sensors/heat -m '{{"sensor":"{sensor}","degrees":95}}'; echo {sensor} >>sent"#
        );
        folder.write("sent", "");
        let _publisher = start(&line);
        folder.wait_for("sent", sensor);
    };

    let _broker = start("mosquitto -c broker.conf");
    for _ in (0..600).take_while(|_| TcpStream::connect(("127.0.0.1", port)).is_err()) {
        std::thread::sleep(Duration::from_millis(50));
    }
    let (_listener, relay) = (start("mosquitto_sub $BROKER -q 1 -t alerts >alerts"), start("bash relay.sh"));
    folder.wait_for("stderr", " alerts");
    folder.wait_for("stderr", " sensors/#");
    for sensor in ["kiln", "kiln", "oven", "oven", "oven"] {
        publish(sensor);
    }
    folder.wait_for("alerts", r#""relation":"overheated","sensor":"oven""#);
    drop(relay);
    assert!(!folder.read("alerts").contains("kiln"));

    // The broker keeps the third reading, and the state has the first two.
    publish("kiln");
    let _relay = start("while ! bash relay.sh; do sleep 1; done");
    folder.wait_for("alerts", r#""relation":"overheated","sensor":"kiln""#);
}
