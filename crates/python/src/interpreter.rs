//! What this crate uses of CPython. All of it is in the stable ABI, and 3.9 has it.

use std::ffi::{CStr, c_char, c_int, c_long, c_uint, c_void};
use std::ptr::{self, null_mut};

/// A Python object. NULL means that an exception is set.
pub type Object = *mut c_void;

// The interpreter has these. Each needs its lock, which it holds when it calls a built-in function.
unsafe extern "C" {
    pub fn PyCFunction_NewEx(definition: *const Definition, this: Object, module: Object) -> Object;
    pub fn PyType_FromSpec(spec: *const TypeSpec) -> Object;
    pub fn PyArg_ParseTupleAndKeywords(
        arguments: Object,
        keywords: Object,
        format: *const c_char,
        names: *const *const c_char,
        ...
    ) -> c_int;
    pub fn PyTuple_Size(tuple: Object) -> isize;
    pub fn PyTuple_GetItem(tuple: Object, index: isize) -> Object;
    pub fn PyObject_GetAttr(object: Object, name: Object) -> Object;
    pub fn PyObject_SetAttr(object: Object, name: Object, value: Object) -> c_int;
    pub fn PyObject_CallFunction(function: Object, format: *const c_char, ...) -> Object;
    pub fn PyUnicode_InternFromString(text: *const c_char) -> Object;
    pub fn PyEval_GetFrame() -> Object;
    pub fn PyFrame_GetCode(frame: Object) -> Object;
    pub fn PyLong_FromLong(value: c_long) -> Object;
    pub fn PyLong_FromUnsignedLongLong(value: u64) -> Object;
    pub fn PyLong_AsUnsignedLongLongMask(number: Object) -> u64;
    pub fn PyErr_Occurred() -> Object;
    pub fn Py_IncRef(object: Object);
    pub fn Py_DecRef(object: Object);
    fn PyUnicode_AsUTF8AndSize(text: Object, size: *mut isize) -> *const c_char;
    fn PyBytes_AsString(bytes: Object) -> *const c_char;
    fn PyObject_CallMethod(object: Object, name: *const c_char, format: *const c_char, ...) -> Object;
    fn PyErr_Clear();
    static _Py_NoneStruct: c_void;
}

/// `PyMethodDef`.
#[repr(C)]
pub struct Definition {
    pub name: *const c_char,
    call: *const c_void,
    flags: c_int,
    doc: *const c_char,
}

type Function = unsafe extern "C" fn(this: Object, argument: Object) -> Object;

impl Definition {
    /// Ends a table of methods.
    pub const END: Self = Self { name: ptr::null(), call: ptr::null(), flags: 0, doc: ptr::null() };

    pub const fn no_argument(name: &'static CStr, call: Function) -> Self {
        Self { name: name.as_ptr(), call: call as _, flags: 4, ..Self::END }
    }

    pub const fn one_argument(name: &'static CStr, call: Function) -> Self {
        Self { name: name.as_ptr(), call: call as _, flags: 8, ..Self::END }
    }

    pub const fn any_arguments(
        name: &'static CStr,
        call: unsafe extern "C" fn(this: Object, arguments: *const Object, count: isize) -> Object,
    ) -> Self {
        Self { name: name.as_ptr(), call: call as _, flags: 0x80, ..Self::END }
    }
}

/// `PyType_Spec`.
#[repr(C)]
pub struct TypeSpec {
    pub name: *const c_char,
    pub size: c_int,
    pub item_size: c_int,
    pub flags: c_uint,
    pub slots: *const TypeSlot,
}

/// `PyType_Slot`: a number from `typeslots.h`, and its value.
#[repr(C)]
pub struct TypeSlot(pub c_int, pub *const c_void);

/// `None`, without a reference of its own.
pub fn borrowed_none() -> Object {
    (&raw const _Py_NoneStruct).cast_mut()
}

/// # Safety
/// The caller holds the interpreter's lock.
pub unsafe fn none() -> Object {
    // SAFETY: the caller's promise.
    unsafe { Py_IncRef(borrowed_none()) };
    borrowed_none()
}

/// Calls `then` with `name` as a C string. `module.encode` gets any name that is not a valid `str`, and
/// there is no result if it raises.
///
/// # Safety
/// The caller holds the interpreter's lock, and both objects are live.
#[inline(always)]
pub unsafe fn with_text<T>(module: Object, name: Object, then: impl FnOnce(*const c_char) -> T) -> Option<T> {
    // SAFETY: the caller's promise. Either text lasts as long as the object that it came from.
    unsafe {
        let text = PyUnicode_AsUTF8AndSize(name, null_mut());
        if !text.is_null() {
            return Some(then(text));
        }
        PyErr_Clear();
        let bytes = PyObject_CallMethod(module, c"encode".as_ptr(), c"(O)".as_ptr(), name);
        if bytes.is_null() {
            return None;
        }
        let text = PyBytes_AsString(bytes);
        let result = (!text.is_null()).then(|| then(text));
        Py_DecRef(bytes);
        result
    }
}
