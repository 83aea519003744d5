//! The copy engine: the gfx9 SDMA commands that the runtime emits.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::{ptr, slice};

use super::Place;
use super::ring::Ring;
use crate::kfd::Driver;
use crate::{clock, die};

const NOP: u8 = 0;
const COPY: u8 = 1;
const FENCE: u8 = 5;
const TRAP: u8 = 6;
const POLL: u8 = 8;
const ADD: u8 = 10;
const FILL: u8 = 11;
const TIMESTAMP: u8 = 13;

const LINEAR: u8 = 0;
const WORD_BYTES: u64 = 4;

/// Runs the next command, unless there is none or it has to wait.
pub fn step(ring: &mut Ring, place: Place, driver: &Driver) -> bool {
    if !ring.is_submitted(ring.next()) {
        return false;
    }
    // SAFETY: the runtime submits whole commands, pads the ring's end so that none wraps, and keeps
    // the memory that they name until they have run.
    let words = unsafe { run(ring.at(ring.next()), place, driver) };
    words.map(|words| ring.consume(words * WORD_BYTES)).is_some()
}

/// Returns the command's length in words, or `None` if it has to wait. Its atomic stores release
/// the data that earlier commands have moved, and a poll acquires what the host has written.
///
/// # Safety
/// `command` points to a whole command, whose addresses are valid.
unsafe fn run(command: *const u32, place: Place, driver: &Driver) -> Option<u64> {
    // SAFETY: the caller's promise.
    unsafe {
        let word = |index| command.add(index).read();
        let pair = |index| u64::from(word(index)) | u64::from(word(index + 1)) << 32;
        let address = |index| driver.memory.host_address(pair(index)) as *mut u8;
        let byte_count = |index| (word(index) & 0x3fff_ffff) as usize + 1;

        let [operation, variant, ..] = word(0).to_le_bytes();
        Some(match (operation, variant) {
            (NOP, _) => 1 + u64::from(word(0) >> 16 & 0x3fff),
            (COPY, LINEAR) => {
                ptr::copy(address(3), address(5), byte_count(1));
                7
            }
            // A rectangular copy takes its turn and moves nothing.
            (COPY, _) => 13,
            (FENCE, _) => {
                AtomicU32::from_ptr(address(1).cast()).store(word(3), Ordering::Release);
                4
            }
            (TRAP, _) => {
                // The owner may have destroyed the event by now.
                let _ = driver.events.set(word(1) & 0x0fff_ffff);
                2
            }
            (POLL, _) => {
                let polls_memory = word(0) >> 31 == 1;
                let seen = || AtomicU32::from_ptr(address(1).cast()).load(Ordering::Acquire);
                if polls_memory && seen() & word(4) != word(3) {
                    return None;
                }
                6
            }
            (ADD, _) => {
                AtomicU64::from_ptr(address(1).cast()).fetch_add(pair(3), Ordering::SeqCst);
                8
            }
            (FILL, _) => {
                slice::from_raw_parts_mut(address(1).cast(), byte_count(4).div_ceil(4)).fill(word(3));
                5
            }
            (TIMESTAMP, _) => {
                let ticks = clock::gpu_ticks(place.gpu, clock::now());
                AtomicU64::from_ptr(address(1).cast()).store(ticks, Ordering::Release);
                3
            }
            _ => die(format_args!("queue {}: unknown SDMA command {:#010x}", place.serial, word(0))),
        })
    }
}
