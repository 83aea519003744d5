//! A thread that keeps the journal open while it is in use, and works on it for the writers.

use std::io;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use rtl_sys::{Descriptor, Event, Lock, Worker, follow_credentials, monotonic, uninterrupted};

use super::disk::Location;

/// With nothing to do for this long, the thread ends.
const LINGER: Duration = Duration::from_millis(500);

type Request<'r> = &'r mut (dyn FnMut(io::Result<&Descriptor>) + Send);

pub(super) struct FileThread {
    location: Location,
    /// A child that ran no fork handler has this state, but not the thread, and must not wait for it.
    pid: u32,
    worker: Worker,
    /// Held by the writer whose request is being served.
    turn: Lock<()>,
    /// Release and acquire: the thread sees what the request refers to.
    request: AtomicPtr<Request<'static>>,
    served: Event,
}

impl FileThread {
    pub fn leaked(location: Location) -> &'static Self {
        let (worker, turn, request, served) = Default::default();
        Box::leak(Box::new(Self { location, pid: std::process::id(), worker, turn, request, served }))
    }

    /// Has the thread run `work`, and waits for it.
    ///
    /// # Safety
    /// `work` keeps to the rules of [`Worker::wake`].
    pub unsafe fn call<T: Send>(
        &'static self,
        work: impl FnOnce(&Descriptor) -> io::Result<T> + Send,
    ) -> io::Result<T> {
        if std::process::id() != self.pid {
            return Err(io::Error::from_raw_os_error(libc::ESRCH));
        }
        uninterrupted(|| {
            let (_turn, mut work, mut result) =
                (self.turn.lock(), Some(work), Err(io::ErrorKind::Other.into()));
            let mut request: Request = &mut |file| {
                if let Some(work) = work.take() {
                    result = file.and_then(work);
                }
            };
            self.request.store((&raw mut request).cast(), Release);
            // SAFETY: `serve` makes only system calls, besides the request.
            let woken = unsafe { self.worker.wake(c"rtl-file", Self::serve, self) };
            woken.inspect_err(|_| self.request.store(ptr::null_mut(), Release))?;
            self.served.wait();
            result
        })
    }

    fn serve(&self) {
        let (mut file, mut checked) = (None, monotonic());
        loop {
            let was_woken = self.worker.wait(LINGER);
            // SAFETY: a request stays valid, and untouched by its writer, until the signal below.
            if let Some(request) = unsafe { self.request.swap(ptr::null_mut(), Acquire).as_mut() } {
                match file.take().map_or_else(|| self.location.open(), Ok) {
                    Ok(open) => request(Ok(file.insert(open))),
                    Err(error) => request(Err(error)),
                }
                self.served.signal();
            } else if !was_woken && self.worker.try_stop() {
                // The thread's end closes it, and the next one need not wait for that.
                return std::mem::forget(file);
            }
            if monotonic() - checked > LINGER {
                checked = monotonic();
                follow_credentials();
            }
        }
    }
}
