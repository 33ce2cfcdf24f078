//! Reads a pipe, on a thread of its own so that nobody else has to wait for it.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;

use super::batch::Batch;
use super::job::STACK_BYTES;
use super::reader::Reader;
use crate::files::wait_for_bytes;

/// How far the thread may run ahead.
const BATCHES_IN_FLIGHT: usize = 10;
/// Waking a thread costs as much as a thousand rows, so batches go back to their reader several at a time.
const RETURNED_TOGETHER: usize = 6;
/// How long to wait for a pipe before looking at the limits, the signals and the wall clock again.
pub const PATIENCE: Duration = Duration::from_millis(25);
/// After a stop, so much is still taken if it is there, since it may have been written before. No pipe holds more.
const BYTES_AFTER_A_STOP: usize = 1 << 20;
/// How long the rest of a line is then waited for.
const PATIENCE_WITHIN_A_LINE: Duration = Duration::from_millis(200);

/// The bytes of a pipe. Once it is told to stop, it goes on to the end of a line and then fails.
pub struct Pipe {
    file: Arc<File>,
    stop: Option<Arc<AtomicBool>>,
    bytes_since_stop: usize,
    is_within_line: bool,
}

impl Pipe {
    pub fn new(file: Arc<File>, stop: Option<Arc<AtomicBool>>) -> Pipe {
        Pipe { file, stop, bytes_since_stop: 0, is_within_line: false }
    }

    /// Waits until a read will not, and returns how much of `most` it may take.
    fn wait(&self, stop: &AtomicBool, most: usize) -> io::Result<usize> {
        while !stop.load(Relaxed) {
            if wait_for_bytes(&self.file, PATIENCE) {
                return Ok(most);
            }
        }
        if self.bytes_since_stop < BYTES_AFTER_A_STOP && wait_for_bytes(&self.file, Duration::ZERO) {
            return Ok(most);
        }
        if self.is_within_line
            && self.bytes_since_stop < 2 * BYTES_AFTER_A_STOP
            && wait_for_bytes(&self.file, PATIENCE_WITHIN_A_LINE)
        {
            return Ok(most.min(1));
        }
        Err(io::Error::other(STOPPED))
    }
}

/// The cause with which a pipe fails that was told to stop.
pub const STOPPED: &str = "the run is stopping";

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let most = self.stop.as_ref().map_or(Ok(buffer.len()), |stop| self.wait(stop, buffer.len()))?;
            match (&*self.file).read(&mut buffer[..most]) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                // Another process that shares the pipe has made it non-blocking.
                Err(error) if error.kind() == ErrorKind::WouldBlock => _ = wait_for_bytes(&self.file, PATIENCE),
                Err(error) => return Err(error),
                Ok(count) => {
                    self.is_within_line = buffer[..count].last().is_some_and(|&byte| byte != b'\n');
                    if self.stop.as_ref().is_some_and(|stop| stop.load(Relaxed)) {
                        self.bytes_since_stop += count;
                    }
                    return Ok(count);
                }
            }
        }
    }
}

pub struct PipeThread {
    filled: Receiver<Batch>,
    emptied: Sender<Vec<Batch>>,
    used: Vec<Batch>,
    /// A batch that has been received only to see whether there is one.
    next: Option<Box<Batch>>,
}

impl PipeThread {
    pub fn start(mut reader: Reader) -> io::Result<PipeThread> {
        let ((sender, filled), (emptied, spare)) = (channel(), channel::<Vec<Batch>>());
        let read = move || {
            let new = std::iter::repeat_with(Batch::default).take(BATCHES_IN_FLIGHT);
            for mut batch in new.chain(spare.iter().flatten()) {
                reader.fill(&mut batch);
                let is_last = batch.end.is_some();
                if sender.send(batch).is_err() || is_last {
                    return;
                }
            }
        };
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn(read)?;
        Ok(PipeThread { filled, emptied, used: Vec::new(), next: None })
    }

    pub fn has_batch(&mut self) -> bool {
        if self.next.is_none() {
            self.next = self.filled.try_recv().ok().map(Box::new);
        }
        self.next.is_some()
    }

    pub fn receive(&mut self, batch: &mut Batch) -> Result<(), RecvTimeoutError> {
        let next = match self.next.take() {
            Some(next) => *next,
            None => self.filled.recv_timeout(PATIENCE)?,
        };
        self.used.push(std::mem::replace(batch, next));
        if self.used.len() == RETURNED_TOGETHER {
            // A reader that has sent its last batch wants none back.
            self.emptied.send(std::mem::take(&mut self.used)).ok();
        }
        Ok(())
    }
}
