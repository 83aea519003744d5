//! The thread trace of one die. It has a token for each marker, and for each wave's start and end.

use super::{Dispatch, Target};
use crate::knobs::KNOBS;

const BASE: u32 = 0xc330;
const SIZE: u32 = 0xc331;
const CONTROL: u32 = 0xc335;
const MODE: u32 = 0xc336;
const BASE_HIGH: u32 = 0xc337;
const WRITE_POINTER: u32 = 0xc339;
const STATUS: u32 = 0xc33a;
const CYCLES: u32 = 0xc33c;
const USER_DATA_2: u32 = 0xc342;
const USER_DATA_3: u32 = 0xc343;

const FULL: u32 = 1 << 31;
const PAGE_BITS: u32 = 12;
/// The write pointer counts these.
const LINE_BYTES: usize = 32;

// The low bits of a token.
const REGISTER_WRITE: u64 = 2 | 3 << 10 | 1 << 15;
const WAVE_START: u64 = 3;
const WAVE_END: u64 = 6;

/// A buffer for each shader engine.
pub struct ThreadTrace(Vec<Buffer>);

#[derive(Clone, Default)]
struct Buffer {
    base: [u32; 2],
    pages: u32,
    status: u32,
    is_on: bool,
    used: usize,
}

impl ThreadTrace {
    pub fn new() -> Self {
        Self(vec![Buffer::default(); KNOBS.model.engines_per_xcc as usize])
    }

    pub fn write(&mut self, target: Target, register: u32, value: u32) {
        for (_, buffer) in (0..).zip(&mut self.0).filter(|(at, _)| target.engine.is_none_or(|it| it == *at)) {
            buffer.write(register, value);
        }
    }

    /// None if the register is not one of these.
    pub fn read(&self, target: Target, register: u32) -> Option<u32> {
        let buffer = self.0.get(target.engine.unwrap_or(0) as usize)?;
        match register {
            WRITE_POINTER => Some((buffer.used / LINE_BYTES) as u32),
            STATUS => Some(buffer.status),
            CYCLES => Some(0),
            _ => None,
        }
    }

    pub fn note(&mut self, die: u32, dispatch: Dispatch) {
        let model = &KNOBS.model;
        for (engine, buffer) in (0..).zip(&mut self.0).filter(|(_, buffer)| buffer.is_on) {
            for wave in 0..dispatch.waves_on(engine * model.xccs + die, model.engines_per_xcc * model.xccs) {
                let (compute_unit, simd) = (wave / 4 % u64::from(model.cus_per_engine), wave % 4);
                let place = 1 << 4 | compute_unit << 6 | simd << 14;
                if !(buffer.append(WAVE_START | place, 4) && buffer.append(WAVE_END | place, 2)) {
                    break;
                }
            }
        }
    }
}

impl Buffer {
    fn write(&mut self, register: u32, value: u32) {
        match register {
            BASE => self.base[0] = value,
            BASE_HIGH => self.base[1] = value,
            SIZE => self.pages = value,
            STATUS => self.status = value,
            CONTROL if value >> 31 == 1 => self.used = 0,
            USER_DATA_2 | USER_DATA_3 => {
                self.append(REGISTER_WRITE | u64::from(register) << 16 | u64::from(value) << 32, 8);
            }
            MODE => {
                let is_on = value >> 21 & 3 != 0;
                while !is_on && !self.used.is_multiple_of(LINE_BYTES) && self.append(0, 2) {}
                self.is_on = is_on;
            }
            _ => {}
        }
    }

    /// False if it is off or full.
    fn append(&mut self, token: u64, bytes: usize) -> bool {
        let fits = self.used + bytes <= (self.pages as usize) << PAGE_BITS;
        if self.is_on && fits {
            let base = (u64::from(self.base[0]) | u64::from(self.base[1]) << 32) << PAGE_BITS;
            // SAFETY: while the trace is on, its buffer of that many pages is mapped at that address.
            unsafe { (base as *mut u8).add(self.used).copy_from(token.to_le_bytes().as_ptr(), bytes) };
            self.used += bytes;
        } else if self.is_on {
            self.status |= FULL;
        }
        self.is_on && fits
    }
}
