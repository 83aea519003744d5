//! Where each release of CPython keeps what we read, in bytes, on x86-64. The names are its own.

use super::lines::LineTable;

#[derive(Clone, Copy)]
pub(super) struct Layout {
    /// What the object header of a free-threaded build adds to every offset within an object.
    pub extra_header: u64,
    /// In `_PyRuntime`, in an interpreter, and in a thread state.
    pub main_interpreter: u64,
    pub first_thread: u64,
    pub thread_id: u64,
    /// In a thread state: its innermost frame, or the `_PyCFrame` that has it.
    pub frame: u64,
    /// In a `_PyCFrame`.
    pub current_frame: Option<u64>,
    /// These four are in a frame.
    pub previous: u64,
    pub code: u64,
    pub position: Position,
    pub entry: Entry,
    /// The rest are in a code object. The name is the qualified one, if there is one.
    pub first_line: u64,
    pub file: u64,
    pub name: u64,
    pub line_table: u64,
    pub line_format: LineTable,
    /// The size of a string's header, if it is ASCII and if not.
    pub string_headers: [u64; 2],
    /// The lowest bit of `kind` in a string's state. `compact` and `ascii` follow its three.
    pub kind_bit: u32,
}

/// How a frame says which instruction runs.
#[derive(Clone, Copy)]
pub(super) enum Position {
    Index {
        at: u64,
        bytes_each: u64,
    },
    /// Into the instructions that end the code object.
    Pointer {
        at: u64,
        instructions: u64,
    },
    /// Into this thread's copy of them.
    PointerIntoCopy {
        at: u64,
        copy_index: u64,
        copies: u64,
    },
}

/// How to know the frames that were called from C.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Entry {
    All,
    /// By a flag. The chain of `_PyCFrame`s has one for each.
    Flag {
        at: u64,
        previous_cframe: u64,
    },
    /// Their caller is a frame on the C stack, whose `owner` says so.
    Shim {
        owner: u64,
    },
}

const V3_9: Layout = Layout {
    extra_header: 0,
    main_interpreter: 40,
    first_thread: 8,
    thread_id: 176,
    frame: 24,
    current_frame: None,
    previous: 24,
    code: 32,
    position: Position::Index { at: 104, bytes_each: 1 },
    entry: Entry::All,
    first_line: 40,
    file: 104,
    name: 112,
    line_table: 120,
    line_format: LineTable::Starts,
    string_headers: [48, 72],
    kind_bit: 2,
};
const V3_10: Layout =
    Layout { position: Position::Index { at: 96, bytes_each: 2 }, line_format: LineTable::Lengths, ..V3_9 };
const V3_11: Layout = Layout {
    main_interpreter: 48,
    first_thread: 16,
    thread_id: 152,
    frame: 56,
    current_frame: Some(8),
    previous: 48,
    position: Position::Pointer { at: 56, instructions: 184 },
    entry: Entry::Flag { at: 68, previous_cframe: 16 },
    first_line: 72,
    file: 112,
    name: 128,
    line_table: 136,
    line_format: LineTable::Locations,
    ..V3_10
};
const V3_12: Layout = Layout {
    first_thread: 72,
    thread_id: 136,
    current_frame: Some(0),
    previous: 8,
    code: 0,
    position: Position::Pointer { at: 56, instructions: 192 },
    entry: Entry::Shim { owner: 70 },
    first_line: 68,
    string_headers: [40, 56],
    ..V3_11
};
const V3_13: Layout = Layout {
    main_interpreter: 640,
    first_thread: 7344,
    thread_id: 152,
    frame: 72,
    current_frame: None,
    position: Position::Pointer { at: 56, instructions: 200 },
    ..V3_12
};
const V3_14: Layout = Layout {
    main_interpreter: 816,
    position: Position::Pointer { at: 56, instructions: 208 },
    entry: Entry::Shim { owner: 74 },
    ..V3_13
};
const V3_15: Layout = Layout { main_interpreter: 944, first_thread: 7336, thread_id: 176, ..V3_14 };

pub(super) const KNOWN_VERSIONS: &str = "3.9 to 3.15, and free-threaded 3.13 and 3.14";

pub(super) fn of(major: u8, minor: u8, is_free_threaded: bool) -> Option<Layout> {
    Some(match (major, minor, is_free_threaded) {
        (3, 9, false) => V3_9,
        (3, 10, false) => V3_10,
        (3, 11, false) => V3_11,
        (3, 12, false) => V3_12,
        (3, 13, false) => V3_13,
        (3, 14, false) => V3_14,
        (3, 15, false) => V3_15,
        (3, 13, true) => Layout { extra_header: 16, ..V3_13 },
        (3, 14, true) => Layout {
            extra_header: 16,
            position: Position::PointerIntoCopy { at: 56, copy_index: 72, copies: 208 },
            entry: Entry::Shim { owner: 78 },
            kind_bit: 8,
            ..V3_14
        },
        _ => return None,
    })
}
