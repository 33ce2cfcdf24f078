//! `tidelog certain --follow`: reads equations as they arrive.

use std::io::{self, Read, Write};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::Duration;

use super::Failure;
use super::certain::{Arguments, refuse, write_valuation};
use crate::cli::budget;
use crate::input::read_text;
use crate::words::NoResult;
use crate::words::certain::{Follower, News};
use crate::words::hyper::{Progress, Reader};

const CHUNK_BYTES: usize = 1 << 16;
/// How often the limits are checked while the input is silent.
const PATIENCE: Duration = Duration::from_millis(100);

pub fn run(arguments: &Arguments, out: &mut impl Write) -> Result<(), Failure> {
    let mut feed = Feed::open(arguments)?;
    let mut reader = Reader::new(arguments.source_name(), &read_text, budget());
    if feed.statement(&mut reader, out)? == Progress::Alphabet {
        let query = arguments.query(&reader.stream.alphabet)?;
        // The process ends with it, and taking a long stream apart would be a good part of the time.
        let mut follower = std::mem::ManuallyDrop::new(Follower::new(&query, budget()));
        let mut wanted = arguments.limit.unwrap_or(u64::MAX);
        while wanted > 0 && feed.statement(&mut reader, out)? == Progress::Equation {
            let (equation, mut written) = (reader.stream.equations(), Ok(()));
            follower.step(&reader.stream, &mut |news| {
                written = write!(out, "@{equation} ").and_then(|()| match news {
                    News::Answer(addresses) => write_valuation(out, &query, addresses),
                    News::Verdict(verdict) => writeln!(out, "{verdict}"),
                });
                wanted -= 1;
                written.is_ok() && wanted > 0
            })?;
            written?;
        }
        if wanted == 0 {
            return Ok(());
        }
    }
    out.flush()?;
    let (stream, diagnostics, sources) = reader.finish(&feed.text);
    std::mem::forget(stream);
    Ok(refuse(&diagnostics, &sources)?)
}

/// The input so far. Another thread reads it, so that `--timeout` also ends a wait.
struct Feed<'a> {
    arguments: &'a Arguments,
    text: String,
    /// The start of a character whose other bytes have not come yet.
    unfinished: Vec<u8>,
    /// `None` after the end.
    chunks: Option<Receiver<io::Result<Vec<u8>>>>,
}

impl<'a> Feed<'a> {
    fn open(arguments: &'a Arguments) -> Result<Feed<'a>, Failure> {
        let mut source: Box<dyn Read + Send> = match arguments.reads_stdin() {
            true => Box::new(io::stdin()),
            false => Box::new(std::fs::File::open(&arguments.file).map_err(|error| arguments.unreadable(&error))?),
        };
        let (sender, chunks) = sync_channel(4);
        std::thread::spawn(move || {
            let mut buffer = vec![0; CHUNK_BYTES];
            loop {
                let chunk = match source.read(&mut buffer) {
                    Ok(0) => break,
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                    read => read.map(|length| buffer[..length].to_vec()),
                };
                if sender.send(chunk).is_err() {
                    break;
                }
            }
        });
        Ok(Feed { arguments, text: String::new(), unfinished: Vec::new(), chunks: Some(chunks) })
    }

    /// Reads the next statement. It is [`Progress::Waiting`] only at the end of the input.
    fn statement(&mut self, reader: &mut Reader<'_>, out: &mut impl Write) -> Result<Progress, Failure> {
        loop {
            budget().check().map_err(NoResult::from)?;
            let progress = reader.follow(&self.text, self.chunks.is_none());
            if progress != Progress::Waiting || self.chunks.is_none() {
                return Ok(progress);
            }
            out.flush()?;
            self.await_full_stop()?;
        }
    }

    fn await_full_stop(&mut self) -> Result<(), Failure> {
        while let Some(chunks) = &self.chunks {
            budget().check().map_err(NoResult::from)?;
            match chunks.recv_timeout(PATIENCE) {
                Ok(chunk) => {
                    let chunk = chunk.map_err(|error| self.arguments.unreadable(&error))?;
                    self.append(&chunk)?;
                    if chunk.contains(&b'.') {
                        break;
                    }
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    self.chunks = None;
                    // A character that is still unfinished now shows as invalid.
                    self.append(b"\n")?;
                }
            }
        }
        Ok(())
    }

    fn append(&mut self, chunk: &[u8]) -> Result<(), Failure> {
        self.unfinished.extend(chunk);
        let complete = match str::from_utf8(&self.unfinished) {
            Err(error) if error.error_len().is_some() => {
                return Err(self.arguments.unreadable(&"it is not UTF-8").into());
            }
            Err(error) => error.valid_up_to(),
            Ok(text) => text.len(),
        };
        self.text.push_str(&String::from_utf8_lossy(self.unfinished.drain(..complete).as_slice()));
        Ok(())
    }
}
