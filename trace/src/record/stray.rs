//! Tensors that are used on a thread other than that of their trace.
//!
//! Nothing can be known of them there, so `shape` and its kin can only give a stand-in, and there is no trace on that
//! thread to take the error. It is sent to the tensor's own trace, which might otherwise go on with the stand-in.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use gradlift_runtime::{Error, ErrorKind, Origin};

/// The mailbox of each scope that is open in the process, by its serial number.
static OPEN: Mutex<BTreeMap<u64, Mailbox>> = Mutex::new(BTreeMap::new());

fn open() -> MutexGuard<'static, BTreeMap<u64, Mailbox>> {
    OPEN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Where other threads leave the first error for a trace.
#[derive(Clone, Default)]
pub(super) struct Mailbox(Arc<OnceLock<Error>>);

/// Keeps a scope listed until it is dropped.
pub(super) struct Listing(u64);

impl Mailbox {
    /// Has errors about the tensors of this scope come here.
    pub fn list(&self, scope: u64) -> Listing {
        open().insert(scope, self.clone());
        Listing(scope)
    }

    pub fn error(&self) -> Option<Error> {
        self.0.get().cloned()
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        open().remove(&self.0);
    }
}

/// Fails the trace that has this scope, if it is still open.
pub(super) fn report(scope: u64, origin: Origin) {
    let message = "a tensor was used on another thread than the one that traces it: pass that thread its shape, or \
                   other plain data";
    if let Some(mailbox) = open().get(&scope) {
        mailbox.0.get_or_init(|| origin.mark(Error::new(ErrorKind::Handle, message)));
    }
}
