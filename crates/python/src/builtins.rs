//! The markers and hooks as built-in functions of Python, since a call through `ctypes` costs more than recording.

use std::ffi::{CStr, c_char};
use std::ptr::null_mut;

use crate::interpreter::*;
use crate::{backward, markers};

const DEFINITIONS: &[Definition] = &[
    Definition::one_argument(c"mark", mark),
    Definition::one_argument(c"push", push),
    Definition::no_argument(c"pop", pop),
    Definition::one_argument(c"start", start),
    Definition::one_argument(c"stop", stop),
    Definition::one_argument(c"enter_module", enter_module),
    Definition::no_argument(c"leave_module", leave_module),
    Definition::no_argument(c"enter_backward", enter_backward),
    Definition::no_argument(c"leave_backward", leave_backward),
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
    unsafe { with_text(module, name, |text| (markers().mark)(text)).map_or(null_mut(), |()| none()) }
}

unsafe extern "C" fn push(module: Object, name: Object) -> Object {
    // SAFETY: as in `mark`.
    unsafe {
        with_text(module, name, |text| PyLong_FromLong((markers().push)(text).into())).unwrap_or_default()
    }
}

unsafe extern "C" fn pop(_: Object, _: Object) -> Object {
    // SAFETY: Python holds its lock.
    unsafe { PyLong_FromLong((markers().pop)().into()) }
}

unsafe extern "C" fn start(module: Object, name: Object) -> Object {
    // SAFETY: as in `mark`.
    unsafe {
        with_text(module, name, |text| PyLong_FromUnsignedLongLong((markers().start)(text)))
            .unwrap_or_default()
    }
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

unsafe extern "C" fn enter_module(module: Object, name: Object) -> Object {
    // SAFETY: as in `mark`.
    unsafe {
        let entered = with_text(module, name, |text| backward::enter_module(CStr::from_ptr(text)));
        entered.map_or(null_mut(), |()| none())
    }
}

unsafe extern "C" fn leave_module(_: Object, _: Object) -> Object {
    backward::leave_module();
    // SAFETY: Python holds its lock.
    unsafe { none() }
}

unsafe extern "C" fn enter_backward(_: Object, _: Object) -> Object {
    backward::enter_backward();
    // SAFETY: Python holds its lock.
    unsafe { none() }
}

unsafe extern "C" fn leave_backward(_: Object, _: Object) -> Object {
    backward::leave_backward();
    // SAFETY: Python holds its lock.
    unsafe { none() }
}
