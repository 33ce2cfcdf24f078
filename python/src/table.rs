//! Frames cross as Arrow C streams, in both directions.

use std::ffi::CStr;

use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{RecordBatch, RecordBatchIterator};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use tidelog::embedded::Frame;

use crate::Error;

const STREAM: &CStr = c"arrow_array_stream";

/// Takes the batches of anything that has `__arrow_c_stream__`.
pub fn frame(name: &str, source: &Bound<'_, PyAny>) -> PyResult<Frame> {
    let capsule = source.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(STREAM))?.cast::<FFI_ArrowArrayStream>();
    // SAFETY: a capsule of that name holds such a stream. It is moved out, which leaves a released one behind.
    let stream = unsafe { FFI_ArrowArrayStream::from_raw(stream.as_ptr()) };
    // The producer may have threads that need the interpreter.
    let frame = source.py().detach(|| RecordBatchStreamReader::try_new(stream).and_then(Frame::read));
    frame.map_err(|cause| Error::new_err(format!("cannot read `{name}`: {cause}")))
}

#[pyclass(module = "tidelog._native", frozen)]
pub struct Table(pub RecordBatch);

#[pymethods]
impl Table {
    #[getter]
    fn columns(&self) -> Vec<String> {
        self.0.schema().fields().iter().map(|field| field.name().clone()).collect()
    }

    fn __len__(&self) -> usize {
        self.0.num_rows()
    }

    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let batches = RecordBatchIterator::new([Ok(self.0.clone())], self.0.schema());
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(batches)), STREAM)
    }
}
