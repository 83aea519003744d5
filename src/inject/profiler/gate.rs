//! One GPU's gate: the packets that hold a kernel back, and the thread that lets kernels through.
//!
//! ```text
//! measured                         reached, wait, start, KERNEL, read, stop, over
//! another, while one is pending    reached, wait,        KERNEL,             over
//! another, otherwise                                     KERNEL, with a signal that counts it
//! ```

use std::ffi::{c_int, c_void};
use std::time::{Duration, Instant};
use std::{process, ptr, thread};

use foldhash::HashMap;
use rtl_journal::EventWriter;

use super::instrument::{Instrument, Measurement, Wrapping};
use super::schedule::Schedule;
use super::{Device, Selected};
use crate::inject::hsa::{Packet, Signal};
use crate::inject::lock::{self, Lock};
use crate::recorder::{self, catch_panic};

pub const MOST_PACKETS: u64 = 7;

const SHORTEST_NAP: Duration = Duration::from_micros(10);
const LONGEST_NAP: Duration = Duration::from_millis(1);
/// A longer gap between two rounds is the process being stopped, not a kernel being slow.
const LONGEST_ROUND: Duration = Duration::from_millis(50);
const IDLE_LIFE: Duration = Duration::from_millis(250);
/// For the last results of a kernel that has ended, and for the work that is left at exit.
const LAST_WAIT: Duration = Duration::from_secs(2);

/// A kernel that had to be let through this often is not measured again.
const HOPELESS: u8 = 2;
/// In the names of kernels that are known to wait for other GPUs.
const COLLECTIVES: [&str; 6] = ["nccl", "rccl", "msccl", "cross_device_reduce", "quickreduce", "rocshmem"];

pub struct Gate {
    pub device: Device,
    /// None once it is open for good.
    state: Lock<Option<State>>,
}

struct State {
    /// Made for the first selected kernel, so that GPUs which the process only sees are left alone.
    instrument: Option<Instrument>,
    schedule: Schedule<Measurement>,
    /// By symbol, how often it had to be let through.
    deadlocks: HashMap<u32, u8>,
    records: EventWriter<'static>,
    has_thread: bool,
}

impl Gate {
    pub fn new(device: Device) -> Self {
        let (schedule, records) = (Schedule::new(), device.context.session.journal.writer());
        let state =
            State { instrument: None, schedule, deadlocks: HashMap::default(), records, has_thread: false };
        Self { device, state: Lock::new(Some(state)) }
    }

    /// The packets that take the place of `kernel`. None leaves it as it is.
    pub fn pass(
        &'static self,
        queue: u32,
        kernel: Packet,
        selected: Option<Selected>,
    ) -> Option<Vec<Packet>> {
        let mut guard = self.state.lock();
        let state = guard.as_mut().filter(|it| self.device.wants_more() || it.schedule.has_measurements())?;
        self.try_pass(state, queue, kernel, selected).map_err(|reason| self.give_up(&mut guard, &reason)).ok()
    }

    fn try_pass(
        &'static self,
        state: &mut State,
        queue: u32,
        kernel: Packet,
        selected: Option<Selected>,
    ) -> Result<Vec<Packet>, String> {
        const NO_SIGNAL: &str = "the runtime has no more signals";
        let selected = selected.filter(|it| self.device.wants_more() && self.may_measure(state, it, &kernel));
        if selected.is_some() && state.instrument.is_none() {
            state.instrument = Some(Instrument::prepare(&self.device)?);
            self.finish_at_exit();
        }
        let measured = state.instrument.as_mut().zip(selected);
        let measured =
            measured.and_then(|(instrument, it)| instrument.measure(&self.device, queue, &kernel, it));
        if measured.is_none() && !state.schedule.has_measurements() {
            let completion_signal = state.schedule.add_free(queue).ok_or(NO_SIGNAL)?;
            return Ok(match kernel.completion_signal {
                Signal::NONE => vec![Packet { completion_signal, ..kernel }],
                _ => vec![kernel, Packet::barrier(Signal::NONE, completion_signal)],
            });
        }
        if !state.has_thread {
            recorder::spawn("rtl-gate", || self.serve()).map_err(|_| "no thread can be started")?;
            state.has_thread = true;
        }
        let (measurement, wrapping) = measured.unzip();
        let Wrapping { before, after } = wrapping.unwrap_or_default();
        let turn = state.schedule.add_turn(queue, measurement).ok_or(NO_SIGNAL)?;
        let mut packets = vec![Packet::barrier(Signal::NONE, turn), Packet::barrier(turn, Signal::NONE)];
        packets.extend(before.into_iter().map(Packet::into_pm4));
        packets.push(kernel.after_all_before());
        packets.extend(after.into_iter().map(Packet::into_pm4));
        packets.push(Packet::barrier(Signal::NONE, turn));
        Ok(packets)
    }

    fn may_measure(&self, state: &mut State, selected: &Selected, kernel: &Packet) -> bool {
        let deadlocks = state.deadlocks.entry(selected.symbol).or_insert_with(|| {
            let name = self.device.kernel_name(kernel.kernel_object);
            let is_collective = COLLECTIVES.iter().any(|it| name.to_lowercase().contains(it));
            if is_collective {
                self.device.warn(format_args!(
                    "for {name}: a collective waits for other kernels, so it cannot run alone"
                ));
            }
            if is_collective { HOPELESS } else { 0 }
        });
        *deadlocks < HOPELESS
    }

    fn serve(&self) {
        let (mut last_round, mut last_move) = (Instant::now(), Instant::now());
        loop {
            let mut guard = self.state.lock();
            let Some(state) = guard.as_mut() else { return };
            let elapsed = std::mem::replace(&mut last_round, Instant::now()).elapsed().min(LONGEST_ROUND);
            match catch_panic(None, || Some(self.round(state, elapsed))) {
                Some(true) => last_move = Instant::now(),
                Some(false) => {}
                None => return self.give_up(&mut guard, "rtl has met a fault of its own"),
            }
            if state.schedule.is_empty() && last_move.elapsed() > IDLE_LIFE {
                state.has_thread = false;
                if let Some(Instrument::ThreadTrace(trace)) =
                    state.instrument.take_if(|_| !self.device.wants_more())
                {
                    // SAFETY: the schedule is empty.
                    unsafe { trace.finish() };
                }
                return;
            }
            drop(guard);
            thread::sleep((last_move.elapsed() / 4).clamp(SHORTEST_NAP, LONGEST_NAP));
        }
    }

    /// Returns whether anything has ended.
    fn round(&self, state: &mut State, elapsed: Duration) -> bool {
        let has_moved = self.reap(state);
        let is_hopeless = |it: &Measurement| state.deadlocks.get(&it.kernel.symbol) >= Some(&HOPELESS);
        for Measurement { kernel, kernel_object, .. } in state.schedule.admit(elapsed, is_hopeless) {
            let deadlocks = state.deadlocks.entry(kernel.symbol).or_default();
            *deadlocks = deadlocks.saturating_add(1);
            self.device.warn(format_args!(
                "for some launches of {}: it could not run alone, as kernels on its GPU seemed to wait for one \
                 another, so it was let through",
                self.device.kernel_name(kernel_object)
            ));
        }
        has_moved
    }

    fn reap(&self, state: &mut State) -> bool {
        let (has_moved, taken) = state.schedule.reap();
        if let Some((instrument, taken)) = state.instrument.as_ref().zip(taken)
            && let Err(reason) = instrument.record(&self.device, &taken, &mut state.records)
        {
            self.device.warn(format_args!("for {}: {reason}", self.device.kernel_name(taken.kernel_object)));
        }
        has_moved
    }

    /// This launch has ended. Returns when its results are in the journal, so that no kill can leave its
    /// times there without them.
    pub fn settle(&self, queue: u32, sequence: u64) {
        self.reap_while(|schedule| {
            schedule.running().is_some_and(|it| (it.queue, it.kernel.sequence) == (queue, sequence))
        });
    }

    fn reap_while(&self, condition: impl Fn(&Schedule<Measurement>) -> bool) {
        let started = Instant::now();
        while started.elapsed() < LAST_WAIT {
            let goes_on = self.state.lock().as_mut().is_some_and(|state| {
                self.reap(state);
                condition(&state.schedule)
            });
            if !goes_on {
                return;
            }
            thread::sleep(SHORTEST_NAP);
        }
    }

    pub fn forget(&self, queue: u32) {
        if let Some(state) = self.state.lock().as_mut() {
            self.reap(state);
            state.schedule.remove(queue);
        }
    }

    /// Lets everything through from now on. It calls neither the runtime nor aqlprofile.
    pub fn open(&self) {
        self.state.lock().take().into_iter().for_each(|mut state| state.schedule.open());
    }

    fn give_up(&self, state: &mut Option<State>, reason: &str) {
        state.take().into_iter().for_each(|mut state| state.schedule.open());
        self.device.warn(format_args!("on this GPU: {reason}"));
    }

    /// Exit handlers run last first, so this one still finds aqlprofile's own data intact.
    fn finish_at_exit(&'static self) {
        unsafe extern "C" {
            fn __cxa_atexit(
                run: extern "C" fn(*mut c_void),
                data: *mut c_void,
                library: *mut c_void,
            ) -> c_int;
        }
        extern "C" fn finish(gate: *mut c_void) {
            // SAFETY: it is the gate below, which is never freed.
            let gate = unsafe { &*gate.cast::<Gate>() };
            if gate.device.context.session.pid == process::id() && !lock::is_held() {
                catch_panic((), || {
                    gate.reap_while(Schedule::has_measurements);
                    gate.open();
                });
            }
        }
        // SAFETY: this library is never unloaded.
        unsafe { __cxa_atexit(finish, ptr::from_ref(self).cast_mut().cast(), ptr::null_mut()) };
    }
}
