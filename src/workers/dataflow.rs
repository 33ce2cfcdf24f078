//! Starts the workers of a process, and builds on each a chain of timely operators, one for each stage.

use std::collections::BTreeMap;
use std::io;
use std::sync::mpsc::{Receiver, Sender, TryRecvError, channel};
use std::sync::{Arc, Mutex};
use std::thread::Thread;
use std::time::Duration;

use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
pub use timely::communication::allocator::zero_copy::stream::Stream as Link;
use timely::communication::{AllocatorBuilder, Hooks};
use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::Capability;
use timely::dataflow::operators::generic::Operator;
use timely::dataflow::{InputHandle, Stream};
use timely::worker::{Config, Worker};

use super::parcel::{Address, Parcel, Spares};
use super::stage::Stage;
use crate::budget::Budget;
use crate::ir::Spread;

/// The workers of this process, before they have a program.
pub struct Crew {
    builders: Vec<AllocatorBuilder>,
    /// The number of workers in all processes.
    pub(super) workers: usize,
    profiles: bool,
}

/// The reasoner's ends of the dataflow.
pub struct Ends {
    pub orders: Sender<Vec<Parcel>>,
    /// The parcels of each epoch. An error says that a worker has panicked.
    pub results: Receiver<Result<Vec<Parcel>, ()>>,
    /// It sleeps while it has nothing to do.
    pub first_worker: Thread,
    pub spares: Spares,
}

impl Crew {
    pub fn of_threads(threads: usize) -> Crew {
        let builders = ProcessBuilder::new_typed_vector(threads, Hooks::default().refill, None);
        Crew {
            builders: builders.into_iter().map(AllocatorBuilder::Process).collect(),
            workers: threads,
            profiles: false,
        }
    }

    /// `links` has one for each process but this. Timely panics where one fails, so they must deal with that themselves.
    pub fn of_processes<L: Link + 'static>(threads: usize, process: usize, links: Vec<Option<L>>) -> io::Result<Crew> {
        let (hooks, workers) = (Hooks::default(), threads * links.len());
        let local = ProcessBuilder::new_typed_vector(threads, hooks.refill.clone(), None);
        let (builders, senders) = initialize_networking_from_sockets(local, links, process, threads, hooks)?;
        // Dropping this would wait for all other processes.
        std::mem::forget(senders);
        Ok(Crew { builders: builders.into_iter().map(AllocatorBuilder::Tcp).collect(), workers, profiles: false })
    }

    /// Whether they collect the time spent on each rule.
    pub fn profiling(self, profiles: bool) -> Crew {
        Crew { profiles, ..self }
    }

    /// The workers run until the reasoner drops its ends.
    pub(super) fn start(self, spread: &Arc<Spread>, budget: &Budget) -> io::Result<Ends> {
        let ((orders, taken), (sent, results)) = (channel(), channel());
        let (taken, spread, budget, profiles) =
            (Mutex::new(Some(taken)), spread.clone(), budget.clone(), self.profiles);
        let spares = Spares::default();
        let returned = spares.clone();
        let work = move |worker: &mut Worker| {
            let (index, workers, alarm) = (worker.index(), worker.peers(), Alarm(sent.clone()));
            let stage =
                |stage| Stage::new(&spread, Address { stage, worker: index }, workers, &budget, profiles, &returned);
            let orders = if index == 0 { taken.lock().expect("no other takes it").take() } else { None };
            run(worker, (0..spread.stages.len()).map(stage).collect(), orders, alarm.0.clone());
        };
        // An epoch takes far longer than waking a thread, and a worker that spins keeps the readers from their core.
        let config = Config::default().idle_spin(Duration::ZERO);
        let threads =
            timely::execute::execute_from(self.builders, Box::new(()), config, work).map_err(io::Error::other)?;
        let first_worker = threads.guards()[0].thread().clone();
        // Nobody else is to wait for them, since an error ends a run while they are still busy.
        std::thread::Builder::new().spawn(move || threads.join())?;
        Ok(Ends { orders, results, first_worker, spares })
    }
}

/// Tells the reasoner of a panic, so that it does not wait for ever.
struct Alarm(Sender<Result<Vec<Parcel>, ()>>);

impl Drop for Alarm {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.send(Err(())).ok();
        }
    }
}

fn run(
    worker: &mut Worker,
    stages: Vec<Stage>,
    orders: Option<Receiver<Vec<Parcel>>>,
    results: Sender<Result<Vec<Parcel>, ()>>,
) {
    let mut input = InputHandle::<u64, CapacityContainerBuilder<Vec<Parcel>>>::new();
    worker.dataflow::<u64, _, _>(|scope| {
        let mut parcels = input.to_stream(scope);
        for mut stage in stages {
            parcels = by_epoch(parcels, move |parcels| stage.take_epoch(parcels));
        }
        by_epoch(parcels, move |parcels| {
            results.send(Ok(parcels)).ok();
            Vec::new()
        });
    });
    while let Some(orders) = &orders {
        match orders.try_recv() {
            Ok(mut parcels) => {
                input.send_batch(&mut parcels);
                input.advance_to(input.time() + 1);
            }
            Err(TryRecvError::Empty) => _ = worker.step_or_park(None),
            Err(TryRecvError::Disconnected) => break,
        }
    }
    input.close();
    while worker.has_dataflows() {
        worker.step_or_park(None);
    }
}

/// Brings each parcel to its worker, and there hands `take` those of each epoch that is complete, by their senders.
fn by_epoch<'a>(
    parcels: Stream<'a, u64, Vec<Parcel>>,
    mut take: impl FnMut(Vec<Parcel>) -> Vec<Parcel> + 'static,
) -> Stream<'a, u64, Vec<Parcel>> {
    let (scope, exchange) = (parcels.scope(), Exchange::new(|parcel: &Parcel| parcel.to.worker as u64));
    parcels.unary_frontier::<CapacityContainerBuilder<Vec<Parcel>>, _, _, _>(exchange, "stage", |_, operator| {
        let activator = scope.activator_for(operator.address);
        let mut epochs: BTreeMap<u64, (Capability<u64>, Vec<Parcel>)> = BTreeMap::new();
        move |(input, frontier), output| {
            input.for_each(|capability, parcels| {
                let capability = capability.retain_least(0).expect("a parcel has an epoch");
                epochs.entry(*capability.time()).or_insert((capability, Vec::new())).1.append(parcels);
            });
            // One epoch at a time, so that the other workers get its results before this one goes on.
            if let Some(epoch) = epochs.first_entry().filter(|epoch| !frontier.less_equal(epoch.key())) {
                let (capability, mut parcels) = epoch.remove();
                parcels.sort_by_key(|parcel| parcel.from);
                output.session(&capability).give_container(&mut take(parcels));
                activator.activate();
            }
        }
    })
}
