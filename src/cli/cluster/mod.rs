//! Joins the processes of a cluster, and ends each of them when one is lost.
//!
//! Each pair has two connections, made by the process with the higher number. One is handed to timely. The other carries
//! the introductions, then signs of life, and at last the exit code. `proof` says who is at the other end before any of
//! that, and `watch` keeps an eye on them afterwards.

mod proof;
mod watch;

use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, Instant};

use proof::{Caller, Refusal};
use serde::{Deserialize, Serialize};
pub use watch::{DataLink, PRINTS_MEMORY, leave};

const SECRET: &str = "TIDELOG_CLUSTER_SECRET";
const RETRY: Duration = Duration::from_millis(50);

/// What a process tells each other.
#[derive(Clone, Serialize, Deserialize)]
pub struct Introduction {
    pub build: String,
    /// A digest of the program's text and constants.
    pub program: Vec<u8>,
    pub processes: usize,
    /// `None` where it goes by process 0.
    pub threads: Option<usize>,
    pub timeout: Duration,
    /// Only process 0 has one.
    pub setup: Option<Setup>,
}

/// The flags of process 0 that decide how the program is compiled.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Setup {
    pub show: Vec<String>,
    pub explore: bool,
    pub saves: bool,
    pub stats: bool,
}

pub struct Joined {
    /// By process; `None` for this one.
    pub links: Vec<Option<DataLink>>,
    /// That of process 0.
    pub first: Introduction,
}

struct Cluster {
    addresses: Vec<String>,
    process: usize,
    secret: Vec<u8>,
    own: Introduction,
    deadline: Instant,
}

enum Progress {
    Introduced(usize, Introduction),
    Linked(usize, TcpStream),
    /// Something called that did not know the secret.
    Stranger,
    Failed(String),
}

/// Waits until all processes are connected. The error names one that is not.
pub fn join(addresses: &[String], process: usize, own: Introduction) -> Result<Joined, String> {
    let secret = std::env::var_os(SECRET).unwrap_or_default().into_encoded_bytes();
    let resolved = resolve(addresses, !secret.is_empty())?;
    let listener = TcpListener::bind(&resolved[process][..])
        .map_err(|error| format!("cannot listen on {}: {error}", addresses[process]))?;
    let deadline = Instant::now() + own.timeout;
    let cluster = Arc::new(Cluster { addresses: addresses.to_vec(), process, secret, own, deadline });
    let (tell, progress) = channel();
    for (other, sockets) in resolved.into_iter().enumerate().take(process) {
        let (cluster, tell) = (cluster.clone(), tell.clone());
        std::thread::spawn(move || cluster.call(other, &sockets, &tell));
    }
    let listening = cluster.clone();
    std::thread::spawn(move || listening.listen(&listener, &tell));

    let mut links: Vec<Option<DataLink>> = addresses.iter().map(|_| None).collect();
    let mut introductions: Vec<Option<Introduction>> = vec![None; addresses.len()];
    introductions[process] = Some(cluster.own.clone());
    let mut has_met_stranger = false;
    while let Some(missing) = (0..addresses.len())
        .find(|&other| other != process && (links[other].is_none() || introductions[other].is_none()))
    {
        match progress.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(Progress::Introduced(other, introduction)) => introductions[other] = Some(introduction),
            Ok(Progress::Linked(other, stream)) => {
                links[other] = Some(DataLink::new(stream, cluster.name(other), cluster.own.timeout))
            }
            Ok(Progress::Stranger) => has_met_stranger = true,
            Ok(Progress::Failed(message)) => return Err(message),
            Err(_) => {
                let (name, seconds) = (cluster.name(missing), cluster.own.timeout.as_secs_f64());
                let hint =
                    if has_met_stranger { format!("; one that called had another `{SECRET}`") } else { String::new() };
                return Err(format!("{name} did not join within {seconds} s (--connect-timeout){hint}"));
            }
        }
    }
    Ok(Joined { links, first: introductions.swap_remove(0).expect("all have been introduced") })
}

fn resolve(addresses: &[String], has_secret: bool) -> Result<Vec<Vec<SocketAddr>>, String> {
    let mut resolved: Vec<Vec<SocketAddr>> = Vec::new();
    for address in addresses {
        let sockets: Vec<SocketAddr> = address
            .to_socket_addrs()
            .map_err(|error| format!("cannot find `{address}` of `--cluster`: {error}"))?
            .collect();
        if !has_secret && sockets.iter().any(|socket| !socket.ip().is_loopback()) {
            return Err(format!(
                "`{address}` is not a loopback address, so all processes need one secret in `{SECRET}`"
            ));
        }
        if resolved.contains(&sockets) {
            return Err(format!("`--cluster` has `{address}` twice, and each process needs an address of its own"));
        }
        resolved.push(sockets);
    }
    Ok(resolved)
}

impl Cluster {
    fn name(&self, process: usize) -> String {
        format!("process {process} ({})", self.addresses[process])
    }

    /// Tries until the deadline to make both connections to a process with a lower number.
    fn call(self: Arc<Self>, other: usize, sockets: &[SocketAddr], tell: &Sender<Progress>) {
        for is_data in [false, true] {
            let caller = Caller { from: self.process, to: other, is_data };
            for socket in sockets.iter().cycle() {
                let Some(left) = self.deadline.checked_duration_since(Instant::now()) else { return };
                let stream = TcpStream::connect_timeout(socket, left).and_then(|stream| self.prepare(stream));
                match stream.map_err(Refusal::from).and_then(|stream| proof::call(stream, caller, &self.secret)) {
                    Ok(stream) => {
                        let (cluster, tell) = (self.clone(), tell.clone());
                        std::thread::spawn(move || cluster.go_on(other, is_data, stream, &tell));
                        break;
                    }
                    Err(Refusal::WrongSecret) => {
                        tell.send(Progress::Failed(format!("{} has another `{SECRET}`", self.name(other)))).ok();
                        return;
                    }
                    Err(Refusal::NoPeer) => std::thread::sleep(RETRY),
                }
            }
        }
    }

    /// Each caller gets a thread, so that one that says nothing holds up no other.
    fn listen(self: Arc<Self>, listener: &TcpListener, tell: &Sender<Progress>) {
        for stream in listener.incoming() {
            let Ok(stream) = stream.and_then(|stream| self.prepare(stream)) else {
                std::thread::sleep(RETRY);
                continue;
            };
            let (cluster, tell) = (self.clone(), tell.clone());
            let answer = move || match proof::answer(stream, &cluster.secret) {
                Ok((Caller { from, to, is_data }, stream)) => {
                    if to == cluster.process && (to + 1..cluster.addresses.len()).contains(&from) {
                        cluster.go_on(from, is_data, stream, &tell);
                    } else {
                        tell.send(Progress::Failed(format!("process {from} has another `--cluster` list"))).ok();
                    }
                }
                Err(Refusal::WrongSecret) => _ = tell.send(Progress::Stranger),
                Err(Refusal::NoPeer) => {}
            };
            if Instant::now() < self.deadline {
                std::thread::Builder::new().spawn(answer).ok();
            }
        }
    }

    fn prepare(&self, stream: TcpStream) -> io::Result<TcpStream> {
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(self.own.timeout))?;
        Ok(stream)
    }

    /// Takes a connection whose other end has proved itself. That for signals keeps the thread.
    fn go_on(&self, other: usize, is_data: bool, stream: TcpStream, tell: &Sender<Progress>) {
        let lost = |error: io::Error| Progress::Failed(format!("{} was lost while joining: {error}", self.name(other)));
        if is_data {
            tell.send(stream.set_read_timeout(None).map_or_else(lost, |()| Progress::Linked(other, stream))).ok();
            return;
        }
        let mut reader = BufReader::new(stream);
        match self.introduce(&mut reader) {
            Err(error) => _ = tell.send(lost(error)),
            Ok(theirs) if let Some(difference) = self.own.difference(&theirs) => {
                tell.send(Progress::Failed(format!("{} {difference}", self.name(other)))).ok();
            }
            Ok(theirs) => {
                let shortest = self.own.timeout.min(theirs.timeout);
                // A second process with the same number comes too late to be heard.
                if watch::enlist(other, reader.get_ref()) && tell.send(Progress::Introduced(other, theirs)).is_ok() {
                    watch::watch(reader, &self.name(other), self.own.timeout, shortest);
                }
            }
        }
    }

    fn introduce(&self, reader: &mut BufReader<TcpStream>) -> io::Result<Introduction> {
        reader.get_mut().write_all((serde_json::to_string(&self.own)? + "\n").as_bytes())?;
        let mut line = String::new();
        reader.read_line(&mut line)?;
        serde_json::from_str(&line).map_err(|_| io::Error::other("it hung up, or is another build of tidelog"))
    }
}

impl Introduction {
    fn difference(&self, theirs: &Introduction) -> Option<&'static str> {
        if self.build != theirs.build {
            Some("is another build of tidelog")
        } else if self.program != theirs.program {
            Some("runs another program, or has another `--const`")
        } else if self.processes != theirs.processes {
            Some("has another `--cluster` list")
        } else if self.threads.zip(theirs.threads).is_some_and(|(own, theirs)| own != theirs) {
            Some("has another number of `--workers`")
        } else {
            None
        }
    }
}
