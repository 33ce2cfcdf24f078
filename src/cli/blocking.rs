//! Writes to a standard stream that another process may have made non-blocking.

use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};

/// Waits for the reader where the stream itself would fail with `WouldBlock`.
pub struct Blocking<W>(pub W);

pub fn stdout() -> Blocking<io::Stdout> {
    Blocking(io::stdout())
}

impl<W: Write + AsFd> Blocking<W> {
    fn retry<T>(&mut self, mut attempt: impl FnMut(&mut W) -> io::Result<T>) -> io::Result<T> {
        loop {
            match attempt(&mut self.0) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    let mut request =
                        libc::pollfd { fd: self.0.as_fd().as_raw_fd(), events: libc::POLLOUT, revents: 0 };
                    // SAFETY: `request` is one valid entry. If polling fails, the next attempt says why.
                    unsafe { libc::poll(&raw mut request, 1, -1) };
                }
                result => return result,
            }
        }
    }
}

impl<W: Write + AsFd> Write for Blocking<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.retry(|stream| stream.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.retry(W::flush)
    }
}
