//! Folds the events of one process, in time order.

use anyhow::Result;
use foldhash::HashMap;
use rtl_journal::format::Word;
use rtl_journal::record::{self, Event, Record};
use rtl_journal::stack::NO_STACK;
use rtl_journal::{Head, Reader};
use rtl_select::Scope;
use rtl_store::{Call, Id, Kernel, Mark, MemoryCopy, Shape, Writer, text_from_bytes};

use crate::calls::{Begun, RunningCalls, device_in};
use crate::declarations::Declared;
use crate::ranges::{Ending, Ranges};
use crate::retention::Retention;
use crate::samples::Samples;
use crate::{arguments, signed};

const MAX_CACHED_SHAPES: usize = 1 << 14;

#[derive(Default)]
pub(crate) struct Counts {
    /// The sum of the next four.
    pub launches_found: u64,
    pub recorded: u64,
    pub unfinished: u64,
    pub discarded: u64,
    /// Finished, but without times.
    pub untimed: u64,
    pub untimed_copies: u64,
    pub ranges: u64,
    pub marks: u64,
    pub first_sample_ns: Option<u64>,
    pub latest_ns: u64,
    /// Some kernel has counters or a thread trace.
    pub has_measured: bool,
}

pub(crate) struct EventFold<'w> {
    writer: &'w mut Writer,
    head: &'w Head,
    declared: Declared,
    retention: Retention,
    ranges: Ranges,
    /// What began at `now_ns`. Its end has the same time, so it is known by the time that moves on.
    now_ns: u64,
    kernels: Vec<((u64, u32), Kernel)>,
    calls: Vec<Begun>,
    copies: Vec<MemoryCopy>,
    running: RunningCalls,
    /// The queue and the shape of launches, without their sequence.
    shapes: HashMap<record::Launch, (Id, Id)>,
    arguments: String,
    counts: Counts,
}

impl<'w> EventFold<'w> {
    pub fn run(
        journal: &'w Reader,
        declared: Declared,
        mut samples: Option<Samples>,
        writer: &'w mut Writer,
    ) -> Result<Counts> {
        let scope = if journal.head().description.thread_scope { Scope::Thread } else { Scope::Process };
        let mut fold = Self {
            ranges: Ranges::new(scope, writer),
            writer,
            head: journal.head(),
            declared,
            retention: Retention::of(journal)?,
            now_ns: 0,
            kernels: Vec::new(),
            calls: Vec::new(),
            copies: Vec::new(),
            running: RunningCalls::default(),
            shapes: HashMap::default(),
            arguments: String::new(),
            counts: Counts::default(),
        };
        journal.events().try_for_each(|record, event, text| {
            if let Some(samples) = &mut samples {
                fold.take_samples(samples, record.time_ns)?;
                samples.observe(record, event, text);
            }
            fold.take(record, event, text)
        })?;
        samples.map_or(Ok(()), |mut samples| fold.take_samples(&mut samples, u64::MAX))?;
        fold.write_begun()?;
        fold.ranges.finish(fold.writer)?;
        Ok(Counts {
            ranges: fold.ranges.written,
            has_measured: fold.declared.profiling.has_measured,
            latest_ns: fold.counts.latest_ns.max(fold.now_ns),
            ..fold.counts
        })
    }

    #[inline(always)]
    fn take(&mut self, record: &Record, event: Event, text: &[u8]) -> Result<()> {
        if record.time_ns != self.now_ns {
            if !(self.kernels.is_empty() && self.calls.is_empty() && self.copies.is_empty()) {
                self.write_begun()?;
            }
            self.declared.profiling.forget_results();
            self.now_ns = record.time_ns;
        }
        let Record { tid, time_ns, .. } = *record;
        match event {
            // A range from before the horizon may enclose what came after.
            Event::Open(open) if self.retention.is_slow(tid, time_ns) => {
                let thread_id = self.declared.thread(tid, self.writer)?;
                let name_id = self.writer.text(&text_from_bytes(text))?;
                self.ranges.open(record, open, thread_id, name_id, self.writer)
            }
            Event::Close(close) => self.close(tid, close.opened_ns, Ending::Closed(time_ns)),
            Event::Abandon(close) => self.close(tid, close.opened_ns, Ending::WithThread(time_ns)),
            Event::Completion(completion) => {
                self.complete(&completion);
                Ok(())
            }
            Event::Launch(_) if !self.retention.keeps(tid, time_ns) => {
                self.counts.launches_found += 1;
                self.counts.discarded += 1;
                Ok(())
            }
            Event::ThreadName(_) | Event::ThreadNameEnd(_) => Ok(()),
            Event::FastInstances(_) => Ok(()),
            Event::Open(_) | Event::InstanceOpen(_) | Event::InstanceClose(_) | Event::Recording(_) => Ok(()),
            _ if !self.retention.keeps(tid, time_ns) => Ok(()),
            _ => {
                let thread_id = self.declared.thread(tid, self.writer)?;
                self.take_kept(thread_id, event, text)
            }
        }
    }

    #[inline(always)]
    fn take_kept(&mut self, thread_id: Id, event: Event, text: &[u8]) -> Result<()> {
        match event {
            Event::Launch(launch) => self.launch(thread_id, launch, text)?,
            Event::Replayed(replayed) => {
                if let Some(kernel) = begun(&mut self.kernels, replayed.sequence, replayed.queue) {
                    kernel.node_id = Some(self.declared.node(&replayed, self.writer)?);
                    kernel.replay = Some(replayed.replay);
                }
            }
            Event::Counted(counted) => self.declared.profiling.counted(counted, text),
            Event::ThreadTraced(capture) => self.declared.profiling.thread_traced(capture, text),
            Event::Mark(_) => {
                self.ranges.thread_recorded(thread_id);
                let (name_id, time_ns) = (self.writer.text(&text_from_bytes(text))?, signed(self.now_ns));
                self.writer.add(|id| Mark { id, thread_id, name_id, time_ns })?;
                self.counts.marks += 1;
            }
            Event::Call(call) => self.call(thread_id, call, text)?,
            Event::Return(end) => {
                for Begun { call, .. } in self.calls.iter_mut().filter(|it| it.call.thread_id == thread_id) {
                    call.end_ns = Some(signed(end.end_ns));
                    self.counts.latest_ns = self.counts.latest_ns.max(end.end_ns);
                }
            }
            Event::Transfer(transfer) => self.transfer(thread_id, transfer, text)?,
            Event::Transferred(times) => {
                for copy in self.copies.iter_mut().filter(|copy| copy.thread_id == thread_id) {
                    (copy.start_ns, copy.end_ns) = (Some(signed(times.start_ns)), Some(signed(times.end_ns)));
                    self.counts.latest_ns = self.counts.latest_ns.max(times.end_ns);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn take_samples(&mut self, samples: &mut Samples, before_ns: u64) -> Result<()> {
        while let Some(sample) =
            samples.next_before(before_ns, |tid| self.ranges.has_owner(self.declared.known_thread(tid)))
        {
            if !self.retention.keeps(sample.tid, sample.time_ns) {
                continue;
            }
            let thread_id = self.declared.thread(sample.tid, self.writer)?;
            let range_id = self.ranges.attribute(thread_id).map(|it| it.range);
            samples.write(&sample, thread_id, range_id, self.writer)?;
            self.counts.first_sample_ns.get_or_insert(sample.time_ns);
            self.counts.latest_ns = self.counts.latest_ns.max(sample.time_ns);
        }
        Ok(())
    }

    fn close(&mut self, tid: u32, opened_ns: u64, ending: Ending) -> Result<()> {
        let ending = if self.retention.is_recent(self.now_ns) { ending } else { Ending::Forgotten };
        self.ranges.close(tid, opened_ns, ending, self.writer)
    }

    fn launch(&mut self, thread_id: Id, launch: record::Launch, text: &[u8]) -> Result<()> {
        let stack = text.first_chunk().copied().map_or(NO_STACK, u32::from_le_bytes);
        let (queue_id, shape_id) = self.queue_and_shape(record::Launch { sequence: 0, ..launch })?;
        let owner = self.ranges.attribute(thread_id);
        let kernel = Kernel {
            thread_id,
            queue_id,
            shape_id,
            launch_ns: signed(self.now_ns),
            range_id: owner.map(|it| it.range),
            cross_thread: owner.is_some_and(|it| it.cross_thread),
            call_id: self.running.cause(
                thread_id,
                || self.declared.gpu_of_queue(launch.queue),
                signed(self.now_ns),
            ),
            stack_id: self.declared.stacks.frame(stack, self.writer)?,
            ..Kernel::default()
        };
        self.kernels.push(((launch.sequence, launch.queue), kernel));
        self.counts.launches_found += 1;
        Ok(())
    }

    fn queue_and_shape(&mut self, launch: record::Launch) -> Result<(Id, Id)> {
        if let Some(&ids) = self.shapes.get(&launch) {
            return Ok(ids);
        }
        let symbol_id = self.declared.symbol(launch.symbol, self.writer)?;
        let record::Launch { grid, workgroup, group_bytes, private_bytes, .. } = launch;
        let shape = Shape::new(symbol_id, grid, workgroup, group_bytes, private_bytes);
        let shape_id = self.writer.shape(self.declared.profiling.with_resources(shape, &launch))?;
        let queue_id = self.declared.queue(launch.queue, self.writer)?;
        if self.shapes.len() == MAX_CACHED_SHAPES {
            self.shapes.clear();
        }
        self.shapes.insert(launch, (queue_id, shape_id));
        Ok((queue_id, shape_id))
    }

    fn complete(&mut self, completion: &record::Completion) {
        if let Some(kernel) = begun(&mut self.kernels, completion.sequence, completion.queue) {
            (kernel.start_ns, kernel.end_ns) =
                (Some(signed(completion.start_ns)), Some(signed(completion.end_ns)));
            self.counts.latest_ns = self.counts.latest_ns.max(completion.end_ns);
        }
    }

    fn call(&mut self, thread_id: Id, call: record::Call, words: &[u8]) -> Result<()> {
        let stream_id =
            (call.has_stream != 0).then(|| self.declared.stream(call.stream, self.writer)).transpose()?;
        let Some(function) = self.declared.functions.get(&call.function) else { return Ok(()) };
        arguments::format(&function.template, words, &mut self.arguments);
        let call = Call {
            id: self.writer.next_id::<Call>(),
            thread_id,
            domain_id: function.domain_id,
            name_id: function.name_id,
            args_id: self.writer.text(&self.arguments)?,
            stream_id,
            start_ns: signed(self.now_ns),
            end_ns: None,
            range_id: self.ranges.attribute(thread_id).map(|it| it.range),
        };
        let device = function.role.communicates().then(|| device_in(&self.arguments)).flatten();
        let gpu_id = device.and_then(|device| self.declared.hip_device(device));
        self.calls.push(Begun { call, role: function.role, gpu_id });
        Ok(())
    }

    fn transfer(&mut self, thread_id: Id, transfer: record::Transfer, kind: &[u8]) -> Result<()> {
        let copy = MemoryCopy {
            thread_id,
            kind_id: self.writer.text(&text_from_bytes(kind))?,
            bytes: signed(transfer.bytes),
            source: Some(transfer.source.cast_signed()),
            destination: Some(transfer.destination.cast_signed()),
            gpu_id: self.declared.gpu(transfer.gpu),
            launch_ns: signed(self.now_ns),
            range_id: self.ranges.attribute(thread_id).map(|it| it.range),
            call_id: self.running.cause(thread_id, || self.declared.gpu(transfer.gpu), signed(self.now_ns)),
            stack_id: self.declared.stacks.frame(transfer.stack, self.writer)?,
            ..MemoryCopy::default()
        };
        self.copies.push(copy);
        Ok(())
    }

    fn write_begun(&mut self) -> Result<()> {
        // An end that the disk refused counts as one without times.
        let refused = |until_ns| (self.now_ns <= until_ns).then_some(0);
        for (launch @ (_, queue), kernel) in self.kernels.drain(..) {
            match kernel.end_ns.or_else(|| refused(self.head.refused_end_ns(queue))) {
                Some(0) => {
                    self.counts.untimed += 1;
                    continue;
                }
                Some(_) => self.counts.recorded += 1,
                None => self.counts.unfinished += 1,
            }
            let id = self.writer.add(|id| Kernel { id, ..kernel })?;
            self.declared.profiling.write(launch, id, self.writer)?;
        }
        for begun in self.calls.drain(..) {
            self.running.begin(begun);
            self.writer.insert(begun.call)?;
        }
        for copy in self.copies.drain(..) {
            match copy.end_ns.or_else(|| refused(self.head.word(Word::RefusedCopyEndNs))) {
                Some(0) => self.counts.untimed_copies += 1,
                _ => _ = self.writer.add(|id| MemoryCopy { id, ..copy })?,
            }
        }
        Ok(())
    }
}

/// Launches of one time arrive in the order of their sequence.
fn begun(kernels: &mut [((u64, u32), Kernel)], sequence: u64, queue: u32) -> Option<&mut Kernel> {
    let from = kernels.partition_point(|(key, _)| key.0 < sequence);
    let mut same_sequence = kernels[from..].iter_mut().take_while(|(key, _)| key.0 == sequence);
    same_sequence.find(|(key, _)| key.1 == queue).map(|(_, kernel)| kernel)
}
