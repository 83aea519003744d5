//! Folds the stacks that a journal declares into the tree of frames, each when an event first uses it.

use anyhow::Result;
use foldhash::HashMap;
use rtl_journal::record::Event;
use rtl_journal::stack::{NO_STACK, StackFrame};
use rtl_store::{FRAME_SPACING, Frame, Id, PendingFrame, Writer, text_from_bytes};

/// The function of the outermost frame, in a stack that lacks its beginning.
const MISSING_CALLERS: &str = "(callers missing)";

#[derive(Default)]
pub(crate) struct Stacks {
    /// The texts of each kind of declaration, by number.
    binaries: HashMap<u32, String>,
    functions: HashMap<u32, String>,
    unused: HashMap<u32, Vec<u8>>,
    innermost: HashMap<u32, Option<Id>>,
    /// By caller.
    frames: HashMap<(Option<Id>, StackFrame), Id>,
}

impl Stacks {
    /// Takes any declaration, and keeps those about stacks.
    pub fn declare(&mut self, event: Event, text: &[u8]) {
        match event {
            Event::Binary(binary) => _ = self.binaries.insert(binary.id, text_from_bytes(text).into()),
            Event::PythonFunction(it) => _ = self.functions.insert(it.id, text_from_bytes(text).into()),
            Event::Stack(stack) => _ = self.unused.insert(stack.id, text.into()),
            _ => {}
        }
    }

    /// The innermost frame of the stack with this number. None if a full disk kept it out.
    #[inline]
    pub fn frame(&mut self, stack: u32, writer: &mut Writer) -> Result<Option<Id>> {
        if stack == NO_STACK {
            return Ok(None);
        }
        self.innermost.get(&stack).copied().map_or_else(|| self.add_stack(stack, writer), Ok)
    }

    fn add_stack(&mut self, stack: u32, writer: &mut Writer) -> Result<Option<Id>> {
        let mut caller = None;
        for &frame in self.unused.remove(&stack).unwrap_or_default().as_chunks().0 {
            let key = (caller, StackFrame::decode(frame));
            let id =
                self.frames.get(&key).copied().map_or_else(|| self.add_frame(key.0, key.1, writer), Ok)?;
            self.frames.insert(key, id);
            caller = Some(id);
        }
        self.innermost.insert(stack, caller);
        Ok(caller)
    }

    fn add_frame(&self, parent_id: Option<Id>, frame: StackFrame, writer: &mut Writer) -> Result<Id> {
        let id = writer.last_id::<Frame>() + FRAME_SPACING;
        let mut row = Frame { id, parent_id, ..Frame::default() };
        match frame {
            StackFrame::Native { binary, offset } => {
                if let Some((path, identity)) = self.binaries.get(&binary).and_then(|it| it.split_once('\0'))
                {
                    (row.module_id, row.offset) = (Some(writer.text(path)?), Some(offset.cast_signed()));
                    // The kernel's vdso is no file.
                    if path.starts_with('/') {
                        let identity_id = writer.text(identity)?;
                        writer.insert(PendingFrame { id, identity_id })?;
                    }
                }
            }
            StackFrame::Python { function, line } => {
                if let Some((name, file)) = self.functions.get(&function).and_then(|it| it.split_once('\0')) {
                    (row.function_id, row.file_id) = (Some(writer.text(name)?), Some(writer.text(file)?));
                    row.line = Some(line).filter(|&line| line != 0);
                }
            }
            StackFrame::Missing => row.function_id = Some(writer.text(MISSING_CALLERS)?),
            StackFrame::Unknown => {}
        }
        writer.insert(row).map(|()| id)
    }
}
