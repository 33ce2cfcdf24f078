//! The columns of a data frame, which its owner has lent as Arrow batches.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, Fields};

use super::path::Path;
use super::{BATCH_ROWS, Batches, Columns};

#[derive(Clone, Debug)]
pub struct Frame {
    fields: Fields,
    batches: Arc<[RecordBatch]>,
}

impl Frame {
    /// Takes all batches of a stream, without copying them, since the rows may have to be read twice.
    pub fn read(stream: impl RecordBatchReader) -> Result<Frame, ArrowError> {
        Ok(Frame { fields: stream.schema().fields().clone(), batches: stream.collect::<Result<_, _>>()? })
    }
}

impl Columns for Frame {
    fn fields(&self) -> &Fields {
        &self.fields
    }

    fn rows(&self) -> u64 {
        self.batches.iter().map(|batch| batch.num_rows() as u64).sum()
    }

    fn read(&self, path: &Path) -> Result<Batches, String> {
        let arrays: Vec<_> = self.batches.iter().map(|batch| batch.column(path.column).clone()).collect();
        Ok(Box::new(arrays.into_iter().flat_map(|array| {
            let starts = (0..array.len()).step_by(BATCH_ROWS);
            starts.map(move |start| Ok(array.slice(start, BATCH_ROWS.min(array.len() - start))))
        })))
    }
}
