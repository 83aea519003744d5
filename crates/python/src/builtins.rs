//! The markers as built-in functions of Python, since a call through `ctypes` costs more than recording.

use std::ffi::{CStr, c_char, c_int, c_long, c_void};
use std::ptr::{self, null_mut};

use crate::markers;

/// A Python object. NULL means that an exception is set.
type Object = *mut c_void;

// The interpreter has these. Each needs its lock, which it holds when it calls a built-in function.
unsafe extern "C" {
    fn PyCFunction_NewEx(definition: *const Definition, this: Object, module: Object) -> Object;
    fn PyUnicode_AsUTF8AndSize(text: Object, size: *mut isize) -> *const c_char;
    fn PyBytes_AsString(bytes: Object) -> *const c_char;
    fn PyObject_CallMethod(object: Object, name: *const c_char, format: *const c_char, ...) -> Object;
    fn PyLong_FromLong(value: c_long) -> Object;
    fn PyLong_FromUnsignedLongLong(value: u64) -> Object;
    fn PyLong_AsUnsignedLongLongMask(number: Object) -> u64;
    fn PyErr_Occurred() -> Object;
    fn PyErr_Clear();
    fn Py_IncRef(object: Object);
    fn Py_DecRef(object: Object);
    static _Py_NoneStruct: c_void;
}

/// `PyMethodDef`.
#[repr(C)]
struct Definition {
    name: *const c_char,
    call: unsafe extern "C" fn(this: Object, argument: Object) -> Object,
    flags: c_int,
    doc: *const c_char,
}

const NO_ARGUMENT: c_int = 4;
const ONE_ARGUMENT: c_int = 8;

const DEFINITIONS: &[Definition] = &[
    Definition { name: c"mark".as_ptr(), call: mark, flags: ONE_ARGUMENT, doc: ptr::null() },
    Definition { name: c"push".as_ptr(), call: push, flags: ONE_ARGUMENT, doc: ptr::null() },
    Definition { name: c"pop".as_ptr(), call: pop, flags: NO_ARGUMENT, doc: ptr::null() },
    Definition { name: c"start".as_ptr(), call: start, flags: ONE_ARGUMENT, doc: ptr::null() },
    Definition { name: c"stop".as_ptr(), call: stop, flags: ONE_ARGUMENT, doc: ptr::null() },
];

/// Makes the function called `name`, or `None`. It belongs to `module`, so it is pickled by name, and
/// gives that module's `encode` any name that is not a valid `str`.
///
/// # Safety
/// The caller holds the interpreter's lock, `name` is a C string, and the others are objects.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtl_python_builtin(
    name: *const c_char,
    module: Object,
    module_name: Object,
) -> Object {
    // SAFETY: the caller's promise. The definition is static, as Python requires.
    unsafe {
        match DEFINITIONS.iter().find(|it| CStr::from_ptr(it.name) == CStr::from_ptr(name)) {
            Some(definition) => PyCFunction_NewEx(definition, module, module_name),
            None => none(),
        }
    }
}

unsafe extern "C" fn mark(module: Object, name: Object) -> Object {
    // SAFETY: Python passes live objects under its lock, and `text` is a C string.
    unsafe {
        with_text(module, name, |text| {
            (markers().mark)(text);
            none()
        })
    }
}

unsafe extern "C" fn push(module: Object, name: Object) -> Object {
    // SAFETY: as in `mark`.
    unsafe { with_text(module, name, |text| PyLong_FromLong((markers().push)(text).into())) }
}

unsafe extern "C" fn pop(_: Object, _: Object) -> Object {
    // SAFETY: Python holds its lock.
    unsafe { PyLong_FromLong((markers().pop)().into()) }
}

unsafe extern "C" fn start(module: Object, name: Object) -> Object {
    // SAFETY: as in `mark`.
    unsafe { with_text(module, name, |text| PyLong_FromUnsignedLongLong((markers().start)(text))) }
}

unsafe extern "C" fn stop(_: Object, id: Object) -> Object {
    // SAFETY: Python passes a live object under its lock.
    unsafe {
        let id = PyLong_AsUnsignedLongLongMask(id);
        if id == u64::MAX && !PyErr_Occurred().is_null() {
            return null_mut();
        }
        (markers().stop)(id);
        none()
    }
}

/// Calls `then` with `name` as a C string.
///
/// # Safety
/// The caller holds the interpreter's lock, and both objects are live.
#[inline(always)]
unsafe fn with_text(module: Object, name: Object, then: impl FnOnce(*const c_char) -> Object) -> Object {
    // SAFETY: the caller's promise. Either text lasts as long as the object that it came from.
    unsafe {
        let text = PyUnicode_AsUTF8AndSize(name, null_mut());
        if !text.is_null() {
            return then(text);
        }
        PyErr_Clear();
        let bytes = PyObject_CallMethod(module, c"encode".as_ptr(), c"(O)".as_ptr(), name);
        if bytes.is_null() {
            return null_mut();
        }
        let text = PyBytes_AsString(bytes);
        let result = if text.is_null() { null_mut() } else { then(text) };
        Py_DecRef(bytes);
        result
    }
}

/// # Safety
/// The caller holds the interpreter's lock.
unsafe fn none() -> Object {
    let none = (&raw const _Py_NoneStruct).cast_mut();
    // SAFETY: the caller's promise.
    unsafe { Py_IncRef(none) };
    none
}
