//! Tables whose columns have types: Parquet files, and the Arrow batches of a data frame.
//!
//! Their rows go through the same binding as those of text. `spell` writes a value as JSON would have it, and the
//! binding reads that, so mapping, times, notes and errors are the same for all tables. `flat` is the fast path, which
//! takes plain columns straight to words. `path` finds the values inside structs, lists and maps.

mod flat;
mod frame;
mod parquet;
mod parser;
mod path;
mod spell;

use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};

use arrow_array::ArrayRef;
use arrow_schema::Fields;

pub use self::frame::Frame;
use self::parquet::ParquetFile;
use self::parser::TypedParser;
use self::path::Path;
use crate::block::Block;
use crate::input::job::{Content, Job, STACK_BYTES, TableKind};
use crate::input::rows::Pass;
use crate::input::{Error, Notes};

/// The most rows in a batch.
const BATCH_ROWS: usize = 4096;

/// The batches of one column, or the cause of its damage. All columns of a table are cut at the same rows.
type Batches = Box<dyn Iterator<Item = Result<ArrayRef, String>> + Send>;

trait Columns: Send + Sync {
    fn fields(&self) -> &Fields;

    fn rows(&self) -> u64;

    /// The column in which the path starts. It may lack the fields that the path does not lead through.
    fn read(&self, path: &Path) -> Result<Batches, String>;
}

/// One pass over a typed table.
pub struct TypedRows {
    stage: Stage,
    is_quick: bool,
    pub has_changes: bool,
    may_read_ahead: bool,
    reads: u64,
}

enum Stage {
    InTurn(Box<TypedParser>),
    /// A thread has the parser, and ends when this is dropped.
    Ahead(Receiver<(Block, Notes, Result<bool, Error>)>),
}

impl TypedRows {
    /// `None` if the input is no typed table.
    pub fn open(job: &Job, pass: Pass) -> Result<Option<TypedRows>, Error> {
        let (Content::Table { kind: TableKind::Columns, .. }, [target]) = (&job.content, job.targets()) else {
            return Ok(None);
        };
        let options = &job.setup.options;
        let table: Arc<dyn Columns> = if let Some(frame) = options.frames.get(&*job.source.name) {
            Arc::new(frame.clone())
        } else if let Some(file) = ParquetFile::open(&job.source)? {
            Arc::new(file)
        } else {
            return Ok(None);
        };
        let parser = TypedParser::new(table, job, *target, pass)?;
        Ok(Some(TypedRows {
            is_quick: parser.is_quick(),
            has_changes: parser.has_changes(),
            stage: Stage::InTurn(Box::new(parser)),
            // A row that takes the time of its arrival must be read in its turn.
            may_read_ahead: job.source.stays_open && !options.live && options.threads != Some(1),
            reads: 0,
        }))
    }

    /// Whether a pass over the times reads only their column.
    pub fn is_quick(&self) -> bool {
        self.is_quick
    }

    /// As [`Rows::read`](crate::input::rows::Rows::read).
    pub fn read(&mut self, block: &mut Block, notes: &mut Notes) -> Result<bool, Error> {
        self.reads += 1;
        // Many files may wait with their first batch until their time comes.
        if self.reads == 2 && self.may_read_ahead {
            self.start_thread()?;
        }
        match &mut self.stage {
            Stage::InTurn(parser) => parser.read(block, notes),
            Stage::Ahead(results) => {
                let (next, mut own_notes, outcome) =
                    results.recv().map_err(|_| Error("the thread that reads a table has failed".into()))?;
                *block = next;
                notes.absorb(&mut own_notes, &mut Vec::new());
                outcome
            }
        }
    }

    fn start_thread(&mut self) -> Result<(), Error> {
        let (sender, results) = sync_channel(2);
        let Stage::InTurn(mut parser) = std::mem::replace(&mut self.stage, Stage::Ahead(results)) else {
            return Ok(());
        };
        let work = move || {
            loop {
                let (mut block, mut notes) = (Block::default(), Notes::default());
                let outcome = parser.read(&mut block, &mut notes);
                let has_more = matches!(outcome, Ok(true));
                if sender.send((block, notes, outcome)).is_err() || !has_more {
                    return;
                }
            }
        };
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work);
        thread.map(drop).map_err(|error| Error(format!("cannot start a thread to read a table: {error}")))
    }
}
