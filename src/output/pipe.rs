//! Collects output in large blocks, and writes them on another thread while the next is being filled.

use std::io::{self, Write};
use std::sync::mpsc::{Receiver, Sender, channel};

const BLOCK_BYTES: usize = 64 << 10;
const BLOCKS_IN_FLIGHT: usize = 4;

type Target = Box<dyn Write + Send>;

pub struct Pipe {
    /// Append whole lines, then call [`Pipe::pass_on`].
    pub block: String,
    writer: Writer,
}

enum Writer {
    /// No block has been full yet, so a thread would not have paid.
    Direct(Target),
    Thread {
        full: Sender<String>,
        written: Receiver<io::Result<String>>,
        in_flight: usize,
    },
}

impl Pipe {
    pub fn new(target: Target) -> Pipe {
        Pipe { block: String::new(), writer: Writer::Direct(target) }
    }

    /// Starts writing the block if it is full.
    #[inline]
    pub fn pass_on(&mut self) -> io::Result<()> {
        if self.block.len() < BLOCK_BYTES { Ok(()) } else { self.send(BLOCKS_IN_FLIGHT) }
    }

    /// Returns when everything has been written.
    pub fn flush(&mut self) -> io::Result<()> {
        match &mut self.writer {
            Writer::Direct(_) | Writer::Thread { in_flight: 0, .. } if self.block.is_empty() => Ok(()),
            Writer::Direct(target) => write(target, &mut self.block),
            Writer::Thread { .. } => self.send(0),
        }
    }

    /// Hands over the block, and waits until at most `most_in_flight` are unwritten.
    fn send(&mut self, most_in_flight: usize) -> io::Result<()> {
        if let Writer::Direct(target) = &mut self.writer {
            self.writer = spawn(std::mem::replace(target, Box::new(io::sink())))?;
        }
        if let Writer::Thread { full, written, in_flight } = &mut self.writer {
            // If the thread has stopped, it has said why in `written`.
            full.send(std::mem::take(&mut self.block)).ok();
            *in_flight += 1;
            while *in_flight > most_in_flight {
                self.block = written.recv().map_err(|_| io::Error::other("an earlier write failed"))??;
                *in_flight -= 1;
            }
        }
        Ok(())
    }
}

fn spawn(mut target: Target) -> io::Result<Writer> {
    let ((full, to_write), (done, written)) = (channel::<String>(), channel());
    std::thread::Builder::new().spawn(move || {
        for mut block in to_write {
            let result = write(&mut target, &mut block);
            let has_failed = result.is_err();
            if done.send(result.map(|()| block)).is_err() || has_failed {
                return;
            }
        }
    })?;
    Ok(Writer::Thread { full, written, in_flight: 0 })
}

fn write(target: &mut Target, block: &mut String) -> io::Result<()> {
    let result = target.write_all(block.as_bytes()).and_then(|()| target.flush());
    block.clear();
    result
}
