//! Numbers the distinct stacks of a journal, and declares each when it is first seen.

use std::os::unix::ffi::OsStrExt;

use foldhash::HashMap;
use rtl_journal::Journal;
use rtl_journal::record::{Binary, PythonFunction, Stack};
use rtl_journal::stack::{NO_STACK, StackFrame, binary_identity};

use crate::walk::{Frame, Walker};
use crate::{Target, hash};

/// Declarations are never dropped, and a recursive program can have stacks without end. 64 MiB.
const MAX_FRAMES: usize = 8 << 20;

#[derive(Default)]
pub struct StackTable {
    /// Each of the three is by hash.
    stacks: HashMap<u64, u32>,
    binaries: HashMap<u64, u32>,
    functions: HashMap<u64, u32>,
    frames_declared: usize,
    complaints: Vec<String>,
}

impl StackTable {
    /// The number of the stack that `walker` has just found in `target`. `warn` hears of each problem once.
    #[inline]
    pub fn id(
        &mut self,
        walker: &Walker,
        target: &mut impl Target,
        journal: &Journal,
        warn: impl FnMut(&str),
    ) -> u32 {
        let known = self.stacks.get(&walker.hash()).copied();
        known.unwrap_or_else(|| self.declare(walker, target, journal, warn))
    }

    #[cold]
    fn declare(
        &mut self,
        walker: &Walker,
        target: &mut impl Target,
        journal: &Journal,
        mut warn: impl FnMut(&str),
    ) -> u32 {
        const FULL: &str = "the program has too many distinct call stacks (64 MiB of them); new ones are left \
                            out from here on. Select less to see them";
        let is_full = self.frames_declared > MAX_FRAMES;
        for complaint in walker.complaint.as_deref().into_iter().chain(is_full.then_some(FULL)) {
            if !self.complaints.iter().any(|known| known == complaint) {
                self.complaints.push(complaint.into());
                warn(complaint);
            }
        }
        if is_full {
            return NO_STACK;
        }
        let frames = walker.frames();
        let frames = frames.iter().rev().map(|frame| self.declare_frame(frame, walker, target, journal));
        let text: Vec<u8> = frames.flat_map(|frame| frame.unwrap_or(StackFrame::Unknown).encode()).collect();
        let id = self.stacks.len() as u32 + 1;
        journal.declare(0, &Stack { id, reserved: 0 }, &text);
        self.frames_declared += text.len() / 8;
        self.stacks.insert(walker.hash(), id);
        id
    }

    fn declare_frame(
        &mut self,
        frame: &Frame,
        walker: &Walker,
        target: &mut impl Target,
        journal: &Journal,
    ) -> Option<StackFrame> {
        match frame {
            Frame::Missing => Some(StackFrame::Missing),
            Frame::Native(frame) => {
                let module = target.module(frame.address)?;
                let id = self.binaries.len() as u32;
                let binary = *self.binaries.entry(module.key).or_insert_with(|| {
                    let path = target.path(frame.address).unwrap_or_default();
                    let identity = binary_identity(module.elf.build_id(), &path);
                    let text = [path.as_os_str().as_bytes(), identity.as_bytes()].join(&0);
                    journal.declare(0, &Binary { id, reserved: 0 }, &text);
                    id
                });
                Some(StackFrame::Native { binary, offset: frame.address.wrapping_sub(module.bias) })
            }
            Frame::Python(frame) => {
                let (name, file, line) = frame.describe(target, walker.interpreter.as_ref()?)?;
                let (id, text) = (self.functions.len() as u32, [name, file].join("\0"));
                let function = *self.functions.entry(hash(&text)).or_insert_with(|| {
                    journal.declare(0, &PythonFunction { id, reserved: 0 }, text.as_bytes());
                    id
                });
                Some(StackFrame::Python { function, line })
            }
        }
    }
}
