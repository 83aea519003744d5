//! The base class of `RoctxRange`: its `with` block, since three methods in Python cost more than recording.
//!
//! The class adds nothing to an object's layout, and `msg` is an ordinary attribute. So subclasses, copies
//! and pickles are as with a class written in Python.

use std::cell::RefCell;
use std::ffi::{c_int, c_uint, c_void};
use std::ptr::{self, NonNull, null_mut};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use crate::interpreter::*;
use crate::markers;

/// The code flags of a generator, a coroutine and an asynchronous generator.
const CAN_SUSPEND: u64 = 0x20 | 0x80 | 0x200;

/// The objects that the methods need.
struct Package {
    library: Object,
    start_block: Object,
    stop_block: Object,
    msg: Object,
    started: Object,
    co_flags: Object,
    /// Code that cannot be suspended, by its address, since asking for the flags costs half a Python call.
    /// Each slot owns a reference, so no other code can come to have that address.
    plain_code: [AtomicPtr<c_void>; 61],
}

/// Releasing it publishes the package. An interpreter that is started anew replaces it.
static PACKAGE: AtomicPtr<Package> = AtomicPtr::new(null_mut());
/// Whether any block has been left to `start_block`. Whatever hands a block to another thread orders it.
static HAS_STARTED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The blocks that have a range on this thread's stack. Each entry owns a reference, or a new
    /// block could come to have the address of one that was never left.
    static PUSHED: RefCell<Vec<Object>> = const { RefCell::new(Vec::new()) };
}

const METHODS: &[Definition] = &[
    Definition::no_argument(c"__enter__", enter),
    Definition::any_arguments(c"__exit__", exit),
    Definition::one_argument(c"_enter_from", enter_from),
    Definition::one_argument(c"_exit_from", exit_from),
    Definition::END,
];

/// Makes the class. `context_decorators.py` describes the two functions.
///
/// # Safety
/// The caller holds the interpreter's lock, and the arguments are objects.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtl_python_block_type(
    library: Object,
    start_block: Object,
    stop_block: Object,
) -> Object {
    const INIT: c_int = 60;
    const METHOD_TABLE: c_int = 64;
    const MAY_BE_A_BASE: c_uint = 1 << 10;
    /// Without it, Python 3.9 caches no lookup of a method.
    const HAS_VERSION_TAG: c_uint = 1 << 18;

    let slots = [
        TypeSlot(INIT, init as _),
        TypeSlot(METHOD_TABLE, METHODS.as_ptr().cast()),
        TypeSlot(0, ptr::null()),
    ];
    let spec = TypeSpec {
        name: c"roctx.context_decorators._NativeBlock".as_ptr(),
        size: 0,
        item_size: 0,
        flags: MAY_BE_A_BASE | HAS_VERSION_TAG,
        slots: slots.as_ptr(),
    };
    // SAFETY: the caller's promise. The name and the methods are static, as Python requires.
    unsafe {
        let names = [c"msg", c"_started", c"co_flags"].map(|name| PyUnicode_InternFromString(name.as_ptr()));
        let [msg, started, co_flags] = names;
        if names.contains(&null_mut()) {
            return null_mut();
        }
        [library, start_block, stop_block].into_iter().for_each(|it| Py_IncRef(it));
        let plain_code = std::array::from_fn(|_| AtomicPtr::default());
        let package = Package { library, start_block, stop_block, msg, started, co_flags, plain_code };
        PACKAGE.store(Box::into_raw(Box::new(package)), Release);
        PyType_FromSpec(&spec)
    }
}

unsafe extern "C" fn init(this: Object, arguments: Object, keywords: Object) -> c_int {
    let mut msg = borrowed_none();
    // SAFETY: Python passes live objects under its lock: a tuple, and a dictionary or NULL. They own `msg`.
    unsafe {
        if keywords.is_null() && PyTuple_Size(arguments) == 1 {
            msg = PyTuple_GetItem(arguments, 0);
        } else {
            let (format, names) = (c"|O:RoctxRange".as_ptr(), [c"msg".as_ptr(), ptr::null()]);
            if PyArg_ParseTupleAndKeywords(arguments, keywords, format, names.as_ptr(), &raw mut msg) == 0 {
                return -1;
            }
        }
        if msg != borrowed_none() && with_text(package().library, msg, |_| ()).is_none() {
            return -1;
        }
        PyObject_SetAttr(this, package().msg, msg)
    }
}

unsafe extern "C" fn enter(this: Object, _: Object) -> Object {
    // SAFETY: Python passes a live object under its lock. The calling frame outlasts the call.
    unsafe { enter_from(this, PyEval_GetFrame()) }
}

/// `frame` is that of the `with` statement, or NULL if no Python code is running.
unsafe extern "C" fn enter_from(this: Object, frame: Object) -> Object {
    // SAFETY: Python passes live objects under its lock, and the package passes no other than a frame.
    unsafe {
        let msg = PyObject_GetAttr(this, package().msg);
        if msg.is_null() {
            return null_mut();
        }
        let result = if msg == borrowed_none() {
            Py_IncRef(this);
            Some(this)
        } else {
            can_suspend(frame).and_then(|can| if can { start(this, msg, frame) } else { push(this, msg) })
        };
        Py_DecRef(msg);
        result.unwrap_or_default()
    }
}

unsafe extern "C" fn exit(this: Object, _: *const Object, _: isize) -> Object {
    // SAFETY: as in `enter`.
    unsafe { exit_from(this, if HAS_STARTED.load(Relaxed) { PyEval_GetFrame() } else { null_mut() }) }
}

unsafe extern "C" fn exit_from(this: Object, frame: Object) -> Object {
    // SAFETY: Python passes live objects under its lock.
    unsafe {
        match if HAS_STARTED.load(Relaxed) { stop(this, frame) } else { Some(false) } {
            None => return null_mut(),
            Some(true) => return none(),
            Some(false) => {}
        }
        if forget_pushed(this) {
            (markers().pop)();
            Py_DecRef(this);
        }
        none()
    }
}

/// # Safety
/// The caller holds the interpreter's lock, and the objects are live.
unsafe fn push(this: Object, msg: Object) -> Option<Object> {
    // SAFETY: the caller's promise, and `text` is a C string.
    unsafe {
        let depth = with_text(package().library, msg, |text| (markers().push)(text))?;
        Py_IncRef(this);
        with_pushed(|pushed| pushed.push(this));
        Some(PyLong_FromLong(depth.into()))
    }
}

/// # Safety
/// As for [`push`].
unsafe fn start(this: Object, msg: Object, frame: Object) -> Option<Object> {
    HAS_STARTED.store(true, Relaxed);
    // SAFETY: the caller's promise, and the format fits the arguments.
    Some(unsafe { PyObject_CallFunction(package().start_block, c"OOO".as_ptr(), this, msg, frame) })
}

/// Returns whether what ends here is a started range, and stops that. No answer means that an exception is set.
///
/// # Safety
/// As for [`push`], but `frame` may be NULL.
unsafe fn stop(this: Object, frame: Object) -> Option<bool> {
    // SAFETY: the caller's promise, and the format fits the arguments. Released objects are only compared.
    unsafe {
        let started = NonNull::new(PyObject_GetAttr(this, package().started))?.as_ptr();
        Py_DecRef(started);
        if started == borrowed_none() {
            return Some(false);
        }
        let frame = if frame.is_null() { borrowed_none() } else { frame };
        let is_pushed = c_int::from(with_pushed(|pushed| pushed.contains(&this)));
        let stopped = PyObject_CallFunction(package().stop_block, c"OOi".as_ptr(), this, frame, is_pushed);
        Py_DecRef(NonNull::new(stopped)?.as_ptr());
        Some(stopped == this)
    }
}

/// No answer means that an exception is set.
///
/// # Safety
/// The caller holds the interpreter's lock, and `frame` is a frame or NULL.
unsafe fn can_suspend(frame: Object) -> Option<bool> {
    if frame.is_null() {
        return Some(false);
    }
    // SAFETY: the caller's promise. Every frame has code, whose flags are a number.
    unsafe {
        let code = PyFrame_GetCode(frame);
        // The frame has a reference too.
        Py_DecRef(code);
        let slot = &package().plain_code[code.addr() % package().plain_code.len()];
        if slot.load(Relaxed) == code {
            return Some(false);
        }
        let flags = PyObject_GetAttr(code, package().co_flags);
        if flags.is_null() {
            return None;
        }
        let can = PyLong_AsUnsignedLongLongMask(flags) & CAN_SUSPEND != 0;
        Py_DecRef(flags);
        if !can {
            Py_IncRef(code);
            // It accepts NULL.
            Py_DecRef(slot.swap(code, AcqRel));
        }
        Some(can)
    }
}

/// Returns whether this thread had pushed the block. If so, the entry's reference is now the caller's.
fn forget_pushed(this: Object) -> bool {
    with_pushed(|pushed| {
        pushed.pop_if(|it| *it == this).is_some()
            || pushed.iter().rposition(|it| *it == this).map(|at| pushed.remove(at)).is_some()
    })
}

/// The C library destroys the list before `exit` runs its handlers, which may still run Python. Such a range
/// stays open.
#[inline(always)]
fn with_pushed<T: Default>(work: impl FnOnce(&mut Vec<Object>) -> T) -> T {
    PUSHED.try_with(|pushed| work(&mut pushed.borrow_mut())).unwrap_or_default()
}

fn package() -> &'static Package {
    // SAFETY: it was set before the class, and so any caller, came to be, and is never freed.
    unsafe { &*PACKAGE.load(Acquire) }
}
