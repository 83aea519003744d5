"""Hooks into PyTorch, in such a way that `torch.compile` makes the graphs it would make untraced.

That rules out `register_module_forward_hook`: with any such hook, the compiler traces a module by another
path, which reorders a graph's inputs, and a compiled model warns. So `Module.__call__` is wrapped.

The compiler meets our functions in two ways. Inside code that it traces, they do nothing. Around a graph
break they really run, and it is told not to compile them.
"""

from __future__ import annotations

import ctypes
import functools
import threading
from typing import Any

import torch
from torch._guards import TracingContext
from torch.compiler import is_dynamo_compiling
from torch.nn import Module

from .. import _library
from .._messages import say
from . import after_import
from .observer import ANNOTATIONS, AUTOGRAD_NODES, OPERATORS, SCRIPT_FUNCTIONS, Observer
from .paths import Call, Paths


class _Thread(threading.local):
    caller: Call | None = None


_thread = _Thread()
_paths = Paths()
_call_module = Module.__call__
_restore_module = Module.__setstate__
# Both `backward` and `grad` end here. Neither has a hook, and the compiler knows them by identity.
_run_backward = torch.autograd._engine_run_backward
# These tell crates/python/src/backward.rs whose nodes are being created, and when they are run.
# They are brief, so they keep the GIL.
_native = ctypes.PyDLL(_library.native._name)
_enter_module = _native.rtl_python_enter_module
_leave_module = _native.rtl_python_leave_module
_enter_backward = _native.rtl_python_enter_backward
_leave_backward = _native.rtl_python_leave_backward


def install(*, operators: bool) -> None:
    torch.nn.modules.module.register_module_module_registration_hook(_on_registration)
    Module.__call__ = _traced_call
    Module.__setstate__ = _traced_restore
    torch.autograd._engine_run_backward = _traced_backward

    observer = Observer()
    # First, so that the range of a node under `torch-ops` opens inside those of its modules.
    observer.observe_backward()
    observer.observe(ANNOTATIONS | (OPERATORS | AUTOGRAD_NODES | SCRIPT_FUNCTIONS if operators else 0))

    def meet_compiler() -> None:
        global _name, _register
        function: Any
        for function in (_is_compiling, _on_registration, _traced_restore, _traced_call, _traced_backward):
            torch._dynamo.eval_frame.skip_code(function.__code__)
        _name, _register = torch.compiler.disable(_name), torch.compiler.disable(_register)
        if not operators:
            observer.observe(OPERATORS, only_compiled=True)

    after_import("torch._dynamo", meet_compiler)


def _is_compiling() -> bool:
    """Whether this thread only pretends to run the model. PyTorch's `is_compiling` is for all threads."""
    return is_dynamo_compiling() or TracingContext.try_get() is not None


def _on_registration(parent: Module, key: str, child: Module | None) -> None:
    if not is_dynamo_compiling():
        _register(parent, key, child)


@functools.wraps(_restore_module)
def _traced_restore(self: Module, state: Any) -> None:
    # Copying and unpickling register no children.
    _restore_module(self, state)
    for key, child in list(getattr(self, "_modules", {}).items()):
        _on_registration(self, key, child)


@functools.wraps(_call_module)
def _traced_call(self: Module, *args: Any, **kwargs: Any) -> Any:
    if _is_compiling():
        return _call_module(self, *args, **kwargs)
    caller = _thread.caller
    call = _name(self, caller)
    # Started, so that a push which the module leaves open cannot be mistaken for this range.
    started = None if call.name is None else _library.start(call.name)
    is_entered = False
    try:
        if call.name is not None and torch.is_grad_enabled():
            _enter_module(call.name.encode(errors="backslashreplace"))
            is_entered = True
        _thread.caller = call
        return _call_module(self, *args, **kwargs)
    finally:
        _thread.caller = caller
        if is_entered:
            _leave_module()
        if started is not None:
            _library.stop(started)


def _traced_backward(*args: Any, **kwargs: Any) -> Any:
    if _is_compiling():
        return _run_backward(*args, **kwargs)
    started = _library.start("backward")
    _enter_backward()
    try:
        return _run_backward(*args, **kwargs)
    finally:
        _leave_backward()
        _library.stop(started)


def _register(parent: Module, key: str, child: Module | None) -> None:
    try:
        _paths.register(parent, key, child)
    except Exception as error:
        _report(type(parent).__name__, repr(error))


def _name(module: Module, caller: Call | None) -> Call:
    try:
        return _paths.call(module, caller)
    except Exception as error:
        _report(type(module).__name__, repr(error))
        return Call(module, type(module).__name__, caller.models if caller else ())


@functools.cache
def _report(kind: str, error: str) -> None:
    say(f"cannot tell where a {kind} is in its model, so it goes by that name: {error}")
