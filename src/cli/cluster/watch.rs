//! Ends this process when another has ended, died or fallen silent.
//!
//! It ends at once, as if it were killed, because its threads may be waiting for the one that is gone. Saved state is
//! made for that.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::cli::Exit;
use crate::diagnostic::printable;
use crate::machine;
use crate::reasoner::Link;

/// The connections for signals, by process; `None` once this one is leaving.
static OTHERS: Mutex<Option<BTreeMap<usize, TcpStream>>> = Mutex::new(Some(BTreeMap::new()));
/// It prints its peak memory when it is told to end.
pub static PRINTS_MEMORY: AtomicBool = AtomicBool::new(false);

#[derive(Serialize, Deserialize)]
enum Signal {
    Alive,
    /// With the cause, if that is a fault of the cluster.
    End {
        code: u8,
        cause: Option<String>,
    },
}

fn others() -> MutexGuard<'static, Option<BTreeMap<usize, TcpStream>>> {
    OTHERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whoever is not reached finds out by the silence.
fn send(mut stream: &TcpStream, signal: &Signal) {
    let line = serde_json::to_string(signal).expect("a signal is plain data") + "\n";
    stream.write_all(line.as_bytes()).ok();
}

/// Returns false if the process is known already.
pub fn enlist(process: usize, stream: &TcpStream) -> bool {
    match (others().as_mut(), stream.try_clone()) {
        (Some(others), Ok(stream)) if !others.contains_key(&process) => others.insert(process, stream).is_none(),
        _ => false,
    }
}

/// Tells the others to end with the code. Returns false if that has been done before.
pub fn leave(code: u8, cause: Option<&str>) -> bool {
    let mut others = others();
    let Some(streams) = others.take() else { return false };
    for stream in streams.values() {
        send(stream, &Signal::End { code, cause: cause.map(String::from) });
    }
    true
}

fn end(code: u8, cause: Option<&str>) -> ! {
    if leave(code, cause) {
        let mut message = cause.map_or(String::new(), |cause| format!("error: {}\n", printable(cause)));
        if cause.is_none() && code == Exit::Error as u8 {
            message += "error: process 0 has ended with an error, and says which\n";
        }
        message.extend(machine::peak_memory_line().filter(|_| PRINTS_MEMORY.load(Relaxed)));
        machine::exit_with(message.as_bytes(), code);
    }
    loop {
        std::thread::park();
    }
}

/// Sends signs of life often enough for the `shortest` timeout of the two, and waits for those of the other.
pub fn watch(mut reader: BufReader<TcpStream>, name: &str, timeout: Duration, shortest: Duration) -> ! {
    if let Ok(stream) = reader.get_ref().try_clone() {
        std::thread::spawn(move || {
            // The lock keeps a sign of life from getting into the middle of the last signal.
            while others().as_ref().inspect(|_| send(&stream, &Signal::Alive)).is_some() {
                std::thread::sleep(shortest / 8);
            }
        });
    }
    let cause = loop {
        let mut line = String::new();
        match reader.read_line(&mut line).map(|_| serde_json::from_str(&line)) {
            Ok(Ok(Signal::Alive)) => {}
            Ok(Ok(Signal::End { code, cause })) => end(code, cause.as_deref()),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                break format!("{name} has been silent for {} s (--connect-timeout)", timeout.as_secs_f64());
            }
            _ => break format!("{name} has died, or its connection has broken"),
        }
    };
    end(Exit::Error as u8, Some(&cause))
}

/// A connection for timely, which would panic if it failed.
pub struct DataLink {
    stream: TcpStream,
    name: String,
    timeout: Duration,
}

impl DataLink {
    pub fn new(stream: TcpStream, name: String, timeout: Duration) -> DataLink {
        DataLink { stream, name, timeout }
    }

    fn checked(&self, outcome: io::Result<usize>) -> io::Result<usize> {
        if let Ok(1..) = outcome {
            return outcome;
        }
        // Mostly the other has ended, and the connection for signals is about to say how.
        std::thread::sleep(self.timeout);
        end(Exit::Error as u8, Some(&format!("the connection to {} has broken", self.name)))
    }
}

impl Read for DataLink {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.stream.read(buffer) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                outcome => return self.checked(outcome),
            }
        }
    }
}

impl Write for DataLink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let outcome = self.stream.write_all(bytes).map(|()| bytes.len());
        if bytes.is_empty() { outcome } else { self.checked(outcome) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Link for DataLink {
    fn try_clone(&self) -> io::Result<DataLink> {
        Ok(DataLink::new(self.stream.try_clone()?, self.name.clone(), self.timeout))
    }

    fn set_nonblocking(&self, is_nonblocking: bool) -> io::Result<()> {
        self.stream.set_nonblocking(is_nonblocking)
    }

    /// The connection closes with the process.
    fn shutdown(&self, _: Shutdown) -> io::Result<()> {
        Ok(())
    }
}
