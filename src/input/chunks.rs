//! Parses the chunks of a file on all cores, with the very results of parsing it in sequence.
//!
//! How a line is read depends on what stands before it: it may lie inside a quoted cell, and it has a row number, a year
//! and a decimal mark. So parsing ahead is *speculative*. A thread takes the next lines, guesses what the parser would
//! [`Carry`] into them, and parses them on that guess. When their turn comes, the guess is compared with the truth. If it
//! was wrong, or anything failed, the chunk is parsed again in sequence, so no error is ever taken from a speculation.
//!
//! Reading and inflating are sequential, and are done by whichever thread is free. There is one helper fewer than there
//! are cores, and the thread that wants the rows takes a chunk itself when it would otherwise wait. So it never has to
//! compete for a core, and none is idle.

use std::collections::VecDeque;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Error;
use super::job::{STACK_BYTES, Setup};
use super::notes::Notes;
use super::rows::Parser;
use super::sifting::Sifting;
use super::table::Carry;
use super::text::Text;
use crate::block::Block;
use crate::machine;
use crate::value::Tick;

/// More would wait for the one that reads.
const MOST_THREADS: usize = 8;
/// Each file that is read ahead holds some chunks in memory.
const MOST_FILES: usize = 8;
const CHUNKS_PER_THREAD: usize = 4;
/// The guess is improved by first parsing the lines in about so many bytes before the chunk.
const LEAD_IN_BYTES: usize = 256;

/// The threads that all inputs share. They end when this is dropped.
pub struct Helpers {
    /// Each message asks for one chunk of that file.
    requests: Sender<Arc<SharedFile>>,
    count: usize,
    files: AtomicUsize,
}

impl Helpers {
    /// If the system refuses a thread, there are fewer.
    fn start(threads: Option<usize>) -> Helpers {
        let (requests, queue) = channel::<Arc<SharedFile>>();
        let queue = Arc::new(Mutex::new(queue));
        let mut count = 0;
        for _ in 1..threads.unwrap_or_else(machine::cores).min(MOST_THREADS) {
            let queue = queue.clone();
            let work = move || {
                loop {
                    let Ok(file) = lock(&queue).recv() else { return };
                    file.parse_one();
                }
            };
            if std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work).is_ok() {
                count += 1;
            }
        }
        Helpers { requests, count, files: AtomicUsize::new(0) }
    }
}

/// Some lines, and all that is needed to parse them. It is used again for later ones.
pub struct Chunk {
    pub text: Text,
    lead_in: Text,
    parser: Parser,
    block: Block,
    notes: Notes,
    /// What the sequential parser carried, and on which line it stood, when this chunk was asked for.
    known: (Carry, u64),
    has_dates: bool,
    sifting: Option<Sifting>,
    /// What was carried into the chunk and out of it, if it was parsed without an error.
    speculation: Option<(Carry, Carry)>,
}

impl Chunk {
    fn speculate(&mut self) {
        let (known, line) = &self.known;
        self.parser.set_carry(known);
        if self.has_dates {
            // Only what the parser remembers of these lines counts.
            self.parser.parse(&mut self.lead_in, &mut self.block, &mut self.notes).ok();
        }
        let guess = Carry { rows: known.rows + (self.text.line - line), ..self.parser.carry() };
        let mut last = None;
        if let Some(sifting) = self.sifting {
            last = self.last_tick(&guess).filter(|&last| sifting.allows(last) && !self.text.is_finished);
            self.parser.sift_before(last);
        }
        self.parser.set_carry(&guess);
        self.block.clear();
        self.notes = Notes::default();
        let outcome = self.parser.parse(&mut self.text, &mut self.block, &mut self.notes);
        let ends_as_expected = last.is_none() || self.block.runs.last().map(|run| run.label.tick) == last;
        self.speculation = (outcome.is_ok() && ends_as_expected).then(|| (guess, self.parser.carry()));
    }

    /// What the last line seems to say.
    fn last_tick(&mut self, guess: &Carry) -> Option<Tick> {
        self.lead_in.set(last_lines(self.text.rest(), 1));
        self.parser.set_carry(guess);
        self.block.clear();
        self.parser.parse(&mut self.lead_in, &mut self.block, &mut self.notes).ok()?;
        self.block.runs.last().map(|run| run.label.tick)
    }

    /// If `parser` carries what was guessed, takes it past the parsed lines and gives their rows and notes.
    pub fn hand_over(&mut self, parser: &mut Parser, block: &mut Block, notes: &mut Notes) -> bool {
        let speculation = self.speculation.take();
        let Some(after) = speculation.and_then(|(guess, result)| parser.carry().after(&guess, result)) else {
            return false;
        };
        parser.set_carry(&after);
        std::mem::swap(block, &mut self.block);
        notes.absorb(&mut self.notes, &mut Vec::new());
        true
    }
}

type Reply = Result<Box<Chunk>, Error>;

struct SharedFile {
    /// The text that is in no chunk yet, and the last lines of the chunk before.
    uncut: Mutex<(Text, String)>,
    /// The chunks that nobody has started on, in order.
    wanted: Mutex<VecDeque<(Box<Chunk>, SyncSender<Reply>)>>,
}

impl SharedFile {
    /// Returns whether a chunk was wanted.
    fn parse_one(&self) -> bool {
        if lock(&self.wanted).is_empty() {
            return false;
        }
        // The chunk is taken under this lock, so that the chunks get their lines in order.
        let mut uncut = lock(&self.uncut);
        let Some((mut chunk, reply)) = lock(&self.wanted).pop_front() else { return false };
        let (text, lines_before) = &mut *uncut;
        let outcome = text.cut_off(&mut chunk.text);
        chunk.lead_in.set(lines_before);
        last_lines(chunk.text.rest(), LEAD_IN_BYTES).clone_into(lines_before);
        drop(uncut);
        if outcome.is_ok() {
            chunk.speculate();
        }
        // The rows may no longer be wanted.
        reply.send(outcome.map(|()| chunk)).ok();
        true
    }
}

/// As few as have so many bytes.
fn last_lines(text: &str, bytes: usize) -> &str {
    let before = &text.as_bytes()[..text.len().saturating_sub(bytes)];
    &text[memchr::memrchr(b'\n', before).map_or(0, |end| end + 1)..]
}

/// The chunks of one file, in order.
pub struct ReadAhead {
    setup: Arc<Setup>,
    file: Arc<SharedFile>,
    coming: VecDeque<Receiver<Reply>>,
    #[expect(clippy::vec_box, reason = "the boxes travel between threads")]
    spare: Vec<Box<Chunk>>,
}

impl ReadAhead {
    /// Takes over what is unread of `text`, unless there is no thread or no room for that.
    pub fn start(text: &mut Text, parser: &Parser, setup: &Arc<Setup>) -> Option<ReadAhead> {
        let helpers = setup.helpers.get_or_init(|| Helpers::start(setup.options.threads));
        if helpers.count == 0 || helpers.files.load(Relaxed) >= MOST_FILES {
            return None;
        }
        helpers.files.fetch_add(1, Relaxed);
        let new_chunk = |_| {
            Box::new(Chunk {
                text: text.detached(),
                lead_in: text.detached(),
                parser: parser.speculative(),
                block: Block::default(),
                notes: Notes::default(),
                known: (Carry::default(), 0),
                has_dates: setup.clock.is_some(),
                sifting: None,
                speculation: None,
            })
        };
        let spare = (0..CHUNKS_PER_THREAD * (helpers.count + 2)).map(new_chunk).collect();
        let uncut = std::mem::replace(text, text.detached());
        let file = SharedFile { uncut: Mutex::new((uncut, String::new())), wanted: Mutex::default() };
        Some(ReadAhead { setup: setup.clone(), file: Arc::new(file), coming: VecDeque::new(), spare })
    }

    /// `parser` and `text` are those that go through the file in sequence.
    pub fn next(&mut self, parser: &Parser, text: &Text, sifting: Option<Sifting>) -> Reply {
        // Waking a thread costs as much as a thousand rows, so chunks are asked for several at a time.
        if self.spare.len() >= CHUNKS_PER_THREAD {
            self.ask_for_more((parser.carry(), text.line), sifting);
        }
        let stopped = || Error::unreadable(&text.source.name, "its reader has stopped");
        let first = self.coming.pop_front().ok_or_else(stopped)?;
        loop {
            if let Ok(reply) = first.try_recv() {
                return reply;
            }
            if !self.file.parse_one() {
                return first.recv().map_err(|_| stopped())?;
            }
        }
    }

    fn ask_for_more(&mut self, known: (Carry, u64), sifting: Option<Sifting>) {
        let Some(helpers) = self.setup.helpers.get() else { return };
        for mut chunk in self.spare.drain(..) {
            (chunk.known, chunk.sifting) = (known.clone(), sifting);
            chunk.block.keeps_lines = self.setup.keeps_lines;
            let (reply, coming) = sync_channel(1);
            self.coming.push_back(coming);
            lock(&self.file.wanted).push_back((chunk, reply));
            // If the helpers have gone, `next` does the work.
            helpers.requests.send(self.file.clone()).ok();
        }
    }

    pub fn recycle(&mut self, chunk: Box<Chunk>) {
        self.spare.push(chunk);
    }
}

impl Drop for ReadAhead {
    fn drop(&mut self) {
        lock(&self.file.wanted).clear();
        if let Some(helpers) = self.setup.helpers.get() {
            helpers.files.fetch_sub(1, Relaxed);
        }
    }
}

/// A thread that panics drops its reply, which stops the reading before anything that it left undone is used.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
