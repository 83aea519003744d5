//! Cooperative queues. A GPU has one, which the runtime shares among all who ask, and counts.
//!
//! A proxy knows nothing of that: two of them would corrupt the queue, and destroying one deletes the
//! queue under the runtime, which then crashes at exit. So there is one proxy, and it is never destroyed.

use std::{mem, ptr};

use super::registry::Queues;
use crate::inject::hsa::types::{QUEUE_TYPE_COOPERATIVE, RawQueue, SUCCESS};
use crate::inject::hsa::{Agent, NEXT, Ring, slots};
use crate::inject::lock::Lock;

struct Shared {
    agent: Agent,
    proxy: Ring,
    users: usize,
}

#[derive(Default)]
pub struct Cooperative(Lock<Vec<Shared>>);

impl Cooperative {
    /// The GPU's proxy, which `create` makes the first time.
    pub fn acquire(
        &self,
        agent: Agent,
        create: impl FnOnce() -> Option<*mut RawQueue>,
    ) -> Option<*mut RawQueue> {
        let mut all = self.0.lock();
        if !all.iter().any(|shared| shared.agent == agent) {
            // SAFETY: the proxy is never destroyed.
            all.push(Shared { agent, proxy: unsafe { Ring::new(create()?) }?, users: 0 });
        }
        let shared = all.iter_mut().find(|shared| shared.agent == agent)?;
        shared.users += 1;
        Some(shared.proxy.handle())
    }

    /// Stands in for destroying the queue. False if it is not one of these.
    pub fn release(&self, handle: *mut RawQueue) -> bool {
        let mut all = self.0.lock();
        let found = all.iter_mut().find(|shared| shared.proxy.handle() == handle);
        found.map(|shared| shared.users = shared.users.saturating_sub(1)).is_some()
    }

    /// Gives the runtime back the references of the proxies that nobody uses. ROCm 7.2 crashes when it
    /// shuts down with one outstanding.
    pub fn give_back_unused(&self, queues: &Queues) {
        for Shared { agent, proxy, .. } in self.0.lock().extract_if(.., |shared| shared.users == 0) {
            let (create, destroy) = (NEXT.get(slots::hsa_queue_create), NEXT.get(slots::hsa_queue_destroy));
            let (size, mut behind) = (proxy.size() as u32, ptr::null_mut());
            // SAFETY: asking again tells the queue behind the proxy, and adds a second reference. Both
            // are ours, and with them the queue goes.
            unsafe {
                if create(agent, size, QUEUE_TYPE_COOPERATIVE, None, ptr::null_mut(), 0, 0, &mut behind)
                    == SUCCESS
                {
                    destroy(behind);
                    destroy(behind);
                    // The proxy still points to its state.
                    mem::forget(queues.detach(proxy.handle()).inspect(|queue| queue.was_destroyed()));
                }
            }
        }
    }
}
