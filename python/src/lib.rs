//! The compiled part of the Python package. The modules in `tidelog/` give it its keywords, and `_native.pyi` its types.

mod calls;
mod reasoner;
mod table;
mod values;

use std::ffi::OsString;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use pyo3::prelude::*;
use tidelog::Canceller;
use tidelog::cli::CountingAllocator;

/// For the memory limit of the `tidelog` command. It sees only what this library allocates, and sets no limit otherwise.
#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

/// Enough for formulas and terms that nest as deeply as is allowed.
const STACK_BYTES: usize = 32 << 20;
/// How often Python gets to handle signals during a long call.
const PATIENCE: Duration = Duration::from_millis(50);

pyo3::import_exception!(tidelog, Error);

/// Message, code, whether it is an error, cause, file, start, end and help.
type Diagnostic = (String, &'static str, bool, String, String, (usize, usize), (usize, usize), Option<String>);

fn diagnostics(found: &[tidelog::Diagnostic]) -> Vec<Diagnostic> {
    let fields = |it: tidelog::Diagnostic| {
        (it.to_string(), it.code, it.is_error, it.message, it.file, it.start, it.end, it.help)
    };
    found.iter().cloned().map(fields).collect()
}

fn raise(error: tidelog::Error) -> PyErr {
    Error::new_err((error.to_string().trim_end().to_string(), diagnostics(error.diagnostics())))
}

/// Does the work without the interpreter's lock. Python handles signals only on its main thread, so the work gets
/// another, and is cancelled if a handler raises an exception.
fn interruptible<T: Send>(py: Python<'_>, canceller: &Canceller, work: impl FnOnce() -> T + Send) -> PyResult<T> {
    py.detach(|| {
        std::thread::scope(|scope| {
            let (sender, result) = channel();
            std::thread::Builder::new()
                .stack_size(STACK_BYTES)
                .spawn_scoped(scope, move || sender.send(work()).ok())?;
            loop {
                match result.recv_timeout(PATIENCE) {
                    Ok(result) => return Ok(result),
                    Err(RecvTimeoutError::Timeout) => {
                        Python::attach(|py| py.check_signals()).inspect_err(|_| canceller.cancel())?
                    }
                    Err(RecvTimeoutError::Disconnected) => return Err(Error::new_err("the evaluation has failed")),
                }
            }
        })
    })
}

/// Runs the `tidelog` command, and returns its exit code.
#[pyfunction]
fn command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| tidelog::cli::run(arguments))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        calls::Program,
        command,
        reasoner::Reasoner,
        table::Table,
        values::{Changes, Compound, Fact},
    };
}
