//! The name that the program gives to a thread.

use rtl_journal::record::{ThreadName, ThreadNameEnd};

use super::{Stamp, Thread};

impl Thread {
    /// A declaration stays for good. So the flight recorder, whose program may name a thread for each request,
    /// writes the name like a range, which goes once its end has grown old.
    pub fn take_name(&mut self, name: &[u8]) {
        if self.session.settings.keep_last.is_none() {
            return self.session.journal.declare(self.tid, &ThreadName {}, name);
        }
        self.end_name();
        let stamp = Stamp { tid: self.tid, time_ns: self.clock.now_ns() };
        self.named_ns = self.append(stamp, &ThreadName {}, name).then_some(stamp.time_ns);
    }

    pub(super) fn end_name(&mut self) {
        if let Some(named_ns) = self.named_ns.take() {
            let stamp = Stamp { tid: self.tid, time_ns: self.clock.now_ns() };
            self.append(stamp, &ThreadNameEnd { named_ns }, &[]);
        }
    }
}
