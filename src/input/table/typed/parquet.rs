//! The columns of a Parquet file. Each has a reader of its own, so that damage can be blamed on it.

use std::io::{self, BufReader, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_schema::Fields;
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use super::path::{Path, Step};
use super::{BATCH_ROWS, Batches, Columns};
use crate::input::Error;
use crate::input::source::Source;

/// A file starts and ends with this.
const MAGIC: &[u8; 4] = b"PAR1";
/// Enough for most page headers.
const HEADER_BYTES: usize = 512;

pub struct ParquetFile {
    file: Chunks,
    metadata: ArrowReaderMetadata,
}

#[derive(Clone)]
struct Chunks(Source);

impl Length for Chunks {
    fn len(&self) -> u64 {
        self.0.length.unwrap_or(0)
    }
}

impl ChunkReader for Chunks {
    type T = BufReader<Box<dyn Read + Send>>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::with_capacity(HEADER_BYTES, self.0.open_at(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        if start.saturating_add(length as u64) > self.len() {
            return Err(io::Error::other("a part of it lies past the end of the file").into());
        }
        let mut bytes = vec![0; length];
        self.0.open_at(start).read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

/// The decoders panic at some kinds of damage.
fn guarded<T, E: ToString>(decode: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    let outcome = catch_unwind(AssertUnwindSafe(decode)).map_err(|_| "it is damaged".to_string())?;
    outcome.map_err(|error| error.to_string().replace("Parquet argument error: ", "").replace("Parquet error: ", ""))
}

impl ParquetFile {
    /// `None` if the source is anything else.
    pub fn open(source: &Source) -> Result<Option<ParquetFile>, Error> {
        let file = Chunks(source.clone());
        // In Parquet, a control character follows the mark. In a header that starts with `PAR1`, none does.
        let is_parquet = |start: Bytes| start.starts_with(MAGIC) && start[4] < b' ' && !start[4].is_ascii_whitespace();
        if source.is_pipe() || !file.get_bytes(0, 5).is_ok_and(is_parquet) {
            return Ok(None);
        }
        if source.extent.is_some() {
            let cause =
                "`--follow` and `--state` keep their place in text, so they read only Parquet that has no times";
            return Err(Error::unreadable(&source.name, cause).help("convert it to CSV or JSON Lines"));
        }
        if !file.get_bytes(file.len() - 4, 4).is_ok_and(|end| end == MAGIC[..]) {
            return Err(Error::unreadable(&source.name, "it starts as Parquet, but is cut off or still being written"));
        }
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let metadata = guarded(|| ArrowReaderMetadata::load(&file, options));
        let metadata = metadata.map_err(|cause| Error::unreadable(&source.name, cause))?;
        Ok(Some(ParquetFile { file, metadata }))
    }
}

impl Columns for ParquetFile {
    fn fields(&self) -> &Fields {
        self.metadata.schema().fields()
    }

    fn rows(&self) -> u64 {
        let groups = self.metadata.metadata().row_groups().iter();
        groups.fold(0, |rows, group| rows.saturating_add(group.num_rows() as u64))
    }

    fn read(&self, path: &Path) -> Result<Batches, String> {
        let schema = self.metadata.parquet_schema();
        let fields =
            || path.steps.iter().map_while(|step| if let Step::Field(name) = step { Some(name) } else { None });
        let is_on_path = |&leaf: &usize| {
            schema.get_column_root_idx(leaf) == path.column
                && fields().zip(&schema.column(leaf).path().parts()[1..]).all(|(field, part)| field == part)
        };
        let leaves = ProjectionMask::leaves(schema, (0..schema.num_columns()).filter(is_on_path));
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(self.file.clone(), self.metadata.clone());
        let mut reader = guarded(|| builder.with_projection(leaves).with_batch_size(BATCH_ROWS).build())?;
        Ok(Box::new(std::iter::from_fn(move || {
            guarded(|| reader.next().transpose().map(|batch| batch?.columns().first().cloned())).transpose()
        })))
    }
}
