//! Reads a thread's Python frames from the interpreter's memory, without the GIL.
//!
//! Taking the GIL would cost milliseconds beside a busy thread, and deadlock under a lock that its
//! holder wants. It is not needed: a thread's frames stand still while that thread is in C.

mod layout;
mod lines;

use std::ops::Range;

use self::layout::{Entry, KNOWN_VERSIONS, Layout, Position};
use crate::walk::MAX_DEPTH;
use crate::{Module, Target, hash};

/// Within any object, any string or bytes, and a type.
const TYPE: u64 = 8;
const LENGTH: u64 = 16;
const STRING_STATE: u64 = 32;
const BYTES_CONTENT: u64 = 32;
const TYPE_NAME: u64 = 24;
/// The `owner` of a frame on the C stack.
const OWNED_BY_C: u8 = 3;
const MAX_NAME_CHARACTERS: u64 = 4096;
const MAX_LINE_TABLE_BYTES: u64 = 16 << 20;

/// The memory of a process.
pub trait Memory {
    fn bytes(&mut self, address: u64, length: usize) -> Option<&[u8]>;

    #[inline]
    fn array<const N: usize>(&mut self, base: u64, offset: u64) -> Option<[u8; N]> {
        self.bytes(base.checked_add(offset)?, N)?.first_chunk().copied()
    }

    #[inline]
    fn word(&mut self, base: u64, offset: u64) -> Option<u64> {
        self.array(base, offset).map(u64::from_le_bytes)
    }

    #[inline]
    fn half_word(&mut self, base: u64, offset: u64) -> Option<u32> {
        self.array(base, offset).map(u32::from_le_bytes)
    }
}

/// A CPython that a process has loaded.
pub struct Interpreter {
    module_key: u64,
    bias: u64,
    layout: Layout,
    /// The addresses of `_PyEval_EvalFrameDefault`.
    pub(crate) evaluator: Range<u64>,
    runtime: u64,
    pub(crate) this_thread_state: u64,
    pub(crate) is_finalizing: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct PythonFrame {
    code: u64,
    /// Of the instruction, in bytes.
    offset: u64,
    /// Stands for the function and the place in it.
    pub key: u64,
    /// If C called it: an address within the evaluator's frame on the C stack.
    pub entered_at: Option<u64>,
}

impl Interpreter {
    /// None if the module is no interpreter. The error is for the user.
    pub(crate) fn find(module: &Module) -> Option<Result<Self, String>> {
        let elf = &module.elf;
        let (start, bytes) = elf.export("_PyEval_EvalFrameDefault")?;
        let address = |name| Some(module.bias.wrapping_add(elf.export(name)?.0));
        // Before 3.11, a release is known by the functions that it added.
        let version = match elf.export("Py_Version").and_then(|(address, _)| elf.bytes_from(address)) {
            Some(&[_, _, minor, major, ..]) => Some((major, minor)),
            _ if address("PyIter_Send").is_some() => Some((3, 10)),
            _ => address("PyFrame_GetBack").map(|_| (3, 9)),
        };
        let is_free_threaded = address("_Py_DecRefShared").is_some();
        let known = version.and_then(|(major, minor)| {
            let start = module.bias.wrapping_add(start);
            Some(Self {
                module_key: module.key,
                bias: module.bias,
                layout: layout::of(major, minor, is_free_threaded)?,
                evaluator: start..start.wrapping_add(bytes),
                runtime: address("_PyRuntime")?,
                this_thread_state: address("PyGILState_GetThisThreadState")?,
                is_finalizing: address("Py_IsFinalizing").or_else(|| address("_Py_IsFinalizing"))?,
            })
        });
        Some(known.ok_or_else(|| {
            let version = version.map_or("3.8 or older".into(), |(major, minor)| format!("{major}.{minor}"));
            let build = if is_free_threaded { "free-threaded " } else { "" };
            format!(
                "the frames of {build}Python {version} cannot be read, only those of {KNOWN_VERSIONS}; stacks show the \
                 interpreter's C functions in their place"
            )
        }))
    }

    pub(crate) fn is_in(&self, module: &Module) -> bool {
        (module.key, module.bias) == (self.module_key, self.bias)
    }

    #[inline]
    pub(crate) fn is_loaded(&self, target: &mut impl Target) -> bool {
        target.module(self.evaluator.start).is_some_and(|module| self.is_in(&module))
    }

    /// The state of thread `tid`, for a reader in another process.
    pub fn thread_state(&self, memory: &mut impl Memory, tid: u32) -> Option<u64> {
        const MAX_THREADS: usize = 4096;
        const NEXT_THREAD: u64 = 8;
        /// In glibc's `struct pthread`.
        const TID: u64 = 720;
        let interpreter = memory.word(self.runtime, self.layout.main_interpreter)?;
        let mut state = memory.word(interpreter, self.layout.first_thread)?;
        for _ in 0..MAX_THREADS {
            let pthread = memory.word(state, self.layout.thread_id)?;
            if memory.half_word(pthread, TID) == Some(tid) {
                return Some(state);
            }
            state = memory.word(state, NEXT_THREAD)?;
        }
        None
    }
}

/// Fills `frames`, innermost first. It stays empty unless all were as expected.
#[inline]
pub(crate) fn read_frames(
    target: &mut impl Target,
    interpreter: &Interpreter,
    frames: &mut Vec<PythonFrame>,
) {
    if follow_frames(target, interpreter, frames).is_none() {
        frames.clear();
    }
}

fn follow_frames(
    target: &mut impl Target,
    interpreter: &Interpreter,
    frames: &mut Vec<PythonFrame>,
) -> Option<()> {
    let layout = &interpreter.layout;
    target.python_is_alive(interpreter).then_some(())?;
    let state = target.python_thread(interpreter)?;
    let mut cframe = target.word(state, layout.frame)?;
    let mut frame = layout.current_frame.map_or(Some(cframe), |at| target.word(cframe, at))?;
    // Every other frame may be a shim.
    for _ in 0..2 * MAX_DEPTH {
        if frame == 0 || frames.len() == MAX_DEPTH {
            break;
        }
        target.python_is_alive(interpreter).then_some(())?;
        let entered_at = match layout.entry {
            Entry::Shim { owner } if target.array::<1>(frame, owner)?[0] >= OWNED_BY_C => Some(frame),
            Entry::Flag { at, previous_cframe } if target.array(frame, at)? != [0] => {
                let previous = target.word(cframe, previous_cframe)?;
                Some(std::mem::replace(&mut cframe, previous))
            }
            _ => None,
        };
        if entered_at != Some(frame) {
            frames.extend(read_frame(target, layout, frame)?);
        }
        if let Some(last) = frames.last_mut() {
            last.entered_at = last.entered_at.or(entered_at);
        }
        frame = target.word(frame, layout.previous)?;
    }
    Some(())
}

/// The inner None is for a frame that the interpreter made for itself, as around `__init__`.
#[inline]
fn read_frame(memory: &mut impl Memory, layout: &Layout, frame: u64) -> Option<Option<PythonFrame>> {
    /// A freed code object's address is soon used again, so it is known by its content too.
    const HASHED_TABLE_BYTES: u64 = 64;
    // From 3.14, the lowest bits of a reference are flags.
    let code = (memory.word(frame, layout.code)? & !3).checked_add(layout.extra_header)?;
    let kind = memory.word(code, TYPE)?;
    let kind_name = memory.word(kind, layout.extra_header + TYPE_NAME)?;
    (memory.array(kind_name, 0)? == *b"code\0").then_some(())?;
    let first_line = memory.half_word(code, layout.first_line)?;
    if first_line == 0 {
        return Some(None);
    }
    let offset = match layout.position {
        Position::Index { at, bytes_each } => {
            u64::try_from(memory.half_word(frame, at)?.cast_signed()).unwrap_or(0) * bytes_each
        }
        Position::Pointer { at, instructions } => memory.word(frame, at)?.saturating_sub(code + instructions),
        Position::PointerIntoCopy { at, copy_index, copies } => {
            let (copies, index) = (memory.word(code, copies)?, memory.half_word(frame, copy_index)?);
            memory.word(frame, at)?.saturating_sub(memory.word(copies, 8 + 8 * u64::from(index))?)
        }
    };
    let name = hash(string(memory, layout, code, layout.name)?.0);
    let file = hash(string(memory, layout, code, layout.file)?.0);
    let table = line_table(memory, layout, code, HASHED_TABLE_BYTES)?;
    let key = hash((code, offset, first_line, name, file, table));
    Some(Some(PythonFrame { code, offset, key, entered_at: None }))
}

impl PythonFrame {
    /// Its function, file and line.
    pub fn describe(
        &self,
        memory: &mut impl Memory,
        interpreter: &Interpreter,
    ) -> Option<(String, String, u32)> {
        let layout = &interpreter.layout;
        let mut text = |field| {
            let (bytes, width) = string(memory, layout, self.code, field)?;
            let number = |unit: &[u8]| unit.iter().rfold(0, |number, &byte| number << 8 | u32::from(byte));
            let letter = |unit| char::from_u32(number(unit)).unwrap_or(char::REPLACEMENT_CHARACTER);
            Some(bytes.chunks(width).map(letter).collect::<String>())
        };
        let (name, file) = (text(layout.name)?, text(layout.file)?);
        let first_line = memory.half_word(self.code, layout.first_line)?;
        let table = line_table(memory, layout, self.code, MAX_LINE_TABLE_BYTES)?;
        Some((name, file, layout.line_format.line(table, first_line, self.offset)))
    }
}

/// The characters of a string in the code object, and the bytes in each.
#[inline]
fn string<'m>(
    memory: &'m mut impl Memory,
    layout: &Layout,
    code: u64,
    field: u64,
) -> Option<(&'m [u8], usize)> {
    let string = memory.word(code, field)?.checked_add(layout.extra_header)?;
    let state = memory.half_word(string, STRING_STATE)? >> layout.kind_bit;
    let (width, is_compact, is_ascii) = (state as usize & 7, state & 8 != 0, state & 16 != 0);
    let length = memory.word(string, LENGTH)?.min(MAX_NAME_CHARACTERS) as usize;
    let start = match is_compact {
        true => string + layout.string_headers[usize::from(!is_ascii)],
        false => memory.word(string, layout.string_headers[1])?,
    };
    Some((memory.bytes(start, length * width).filter(|_| width.is_power_of_two())?, width))
}

#[inline]
fn line_table<'m>(memory: &'m mut impl Memory, layout: &Layout, code: u64, limit: u64) -> Option<&'m [u8]> {
    let table = memory.word(code, layout.line_table)?.checked_add(layout.extra_header)?;
    let length = memory.word(table, LENGTH)?.min(limit);
    memory.bytes(table + BYTES_CONTENT, length as usize)
}
