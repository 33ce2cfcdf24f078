//! The flags of `run` that spread it over threads and processes.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::session::{Common, Session};
use crate::budget::Budget;
use crate::cli::cluster::{self, Introduction, Joined, Setup};
use crate::cli::{Exit, Outcome, Stop, budget};
use crate::machine::cores;
use crate::reasoner::{Compiled, Crew, Options, Reasoner, Spread};

const MOST_WORKERS: usize = 1024;

#[derive(clap::Args)]
pub struct Workers {
    /// Evaluate on so many threads; `auto` takes as many as pay for this program on this machine
    #[arg(long, value_name = "N", value_parser = count, default_value = "auto", help_heading = "Scaling")]
    workers: Count,
    /// Work together with the processes at these addresses, this one's included
    #[arg(long, value_name = "HOST:PORT,…", value_delimiter = ',', requires = "process", help_heading = "Scaling")]
    cluster: Vec<String>,
    /// Which of them this is, from 0; process 0 reads the inputs, prints and saves
    #[arg(long, value_name = "I", requires = "cluster", help_heading = "Scaling")]
    process: Option<u16>,
    /// How long another process may take to join, or be silent
    #[arg(long, value_name = "TIME", value_parser = super::run::interval, default_value = "30s", requires = "cluster", help_heading = "Scaling")]
    connect_timeout: Duration,
}

/// `None` for `auto`.
#[derive(Clone, Copy)]
pub struct Count(Option<usize>);

pub fn count(text: &str) -> Result<Count, String> {
    match text.parse() {
        Ok(count @ 1..=MOST_WORKERS) => Ok(Count(Some(count))),
        _ if text == "auto" => Ok(Count(None)),
        _ => Err(format!("expected `auto`, or a number from 1 to {MOST_WORKERS}")),
    }
}

fn cannot_start(error: std::io::Error) -> Stop {
    Stop::Error(format!("cannot start the workers: {error}"))
}

impl Count {
    /// A reasoner with so many workers in this process, if its program can use them.
    pub fn reasoner(self, compiled: &Compiled, profiles: bool, budget: &Budget) -> Result<Reasoner, Stop> {
        let several = match self.0 {
            None => Spread::if_worthwhile(compiled, cores()),
            Some(1) => None,
            Some(threads) => Spread::new(compiled).map(|spread| (spread, threads)),
        };
        if let Some((spread, threads)) = several {
            return spread.reasoner(Crew::of_threads(threads).profiling(profiles), budget).map_err(cannot_start);
        }
        Ok(Reasoner::new(compiled, budget))
    }
}

impl Setup {
    fn compile(&self, session: &Session) -> Compiled {
        Compiled::new(&session.program, &Options { explore: self.explore, saves: self.saves, ..Options::default() })
    }

    /// Other answers are worked out from all tables, so those must be in one place.
    fn spread(&self, compiled: &Compiled) -> Option<Spread> {
        if self.explore { None } else { Spread::new(compiled) }
    }
}

impl Workers {
    pub fn is_cluster(&self) -> bool {
        !self.cluster.is_empty()
    }

    /// Whether it only lends its workers to process 0.
    pub fn only_serves(&self) -> bool {
        self.process.is_some_and(|process| process > 0)
    }

    /// For a run by itself, or process 0.
    pub fn reasoner(&self, common: &Common, session: &Session, setup: Setup) -> Result<Reasoner, Stop> {
        let compiled = setup.compile(session);
        let mut reasoner = if self.is_cluster() {
            let threads = self.workers.0.unwrap_or_else(cores);
            let Joined { links, .. } = self.join(common, session, Some(threads), Some(setup.clone()))?;
            match setup.spread(&compiled) {
                Some(spread) => Crew::of_processes(threads, 0, links)
                    .and_then(|crew| spread.reasoner(crew.profiling(setup.stats), budget()))
                    .map_err(cannot_start)?,
                None => Reasoner::new(&compiled, budget()),
            }
        } else if setup.explore {
            Reasoner::new(&compiled, budget())
        } else {
            self.workers.reasoner(&compiled, setup.stats, budget())?
        };
        if setup.stats {
            reasoner.profile();
        }
        Ok(reasoner)
    }

    /// For the other processes, which end when process 0 says so.
    pub fn serve(&self, common: &Common, prints_memory: bool) -> Outcome {
        cluster::PRINTS_MEMORY.store(prints_memory, Relaxed);
        let session = common.load()?;
        let Joined { links, first } = self.join(common, &session, self.workers.0, None)?;
        let (Some(threads), Some(setup), Some(process)) = (first.threads, first.setup, self.process) else {
            unreachable!("process 0 of the same build tells how it runs");
        };
        cluster::PRINTS_MEMORY.fetch_or(setup.stats, Relaxed);
        let session = if setup.show == common.show { session } else { common.load_showing(&setup.show)? };
        if let Some(spread) = setup.spread(&setup.compile(&session)) {
            let crew = Crew::of_processes(threads, process.into(), links).map_err(cannot_start)?;
            spread.serve(crew.profiling(setup.stats), budget()).map_err(cannot_start)?;
        }
        loop {
            std::thread::park();
        }
    }

    fn join(
        &self,
        common: &Common,
        session: &Session,
        threads: Option<usize>,
        setup: Option<Setup>,
    ) -> Result<Joined, Stop> {
        let (process, processes) = (self.process.map_or(0, usize::from), self.cluster.len());
        if process >= processes {
            return Err(Stop::Usage(format!(
                "`--process` counts from 0, and `--cluster` has no address for {process}"
            )));
        }
        let mut constants = common.constants.options().constants;
        constants.sort();
        // Flags are checked as if they were files.
        let files = session.sources.ids().filter(|&file| !matches!(session.sources.name(file), "--show" | "--const"));
        let texts: Vec<&str> = files.map(|file| session.sources.text(file)).collect();
        let program = Sha256::digest(format!("{:?}", (texts, constants))).to_vec();
        let size = std::env::current_exe().and_then(std::fs::metadata).map_or(0, |file| file.len());
        let build = format!("{} {size}", env!("CARGO_PKG_VERSION"));
        let own = Introduction { build, program, processes, threads, timeout: self.connect_timeout, setup };
        cluster::join(&self.cluster, process, own).map_err(|cause| {
            cluster::leave(Exit::Error as u8, Some(&cause));
            Stop::Error(cause)
        })
    }

    /// Has the other processes end as this one is about to.
    pub fn dismiss(&self, outcome: &Outcome) {
        let exit = match outcome {
            Ok(exit) => *exit,
            Err(stop) => stop.exit(),
        };
        let cause = self
            .process
            .filter(|_| self.only_serves())
            .map(|process| format!("process {process} has failed, and says why"));
        cluster::leave(exit as u8, cause.as_deref());
    }
}
