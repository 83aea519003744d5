"""Hooks into PyTorch, in such a way that `torch.compile` makes the graphs it would make untraced.

That rules out `register_module_forward_hook`: with any such hook, the compiler traces a module by another
path, which reorders a graph's inputs, and a compiled model warns. So `Module.__call__` is wrapped.

The compiler meets our functions in two ways. Inside code that it traces, they do nothing. Around a graph
break they really run, and it is told not to compile them.
"""

from __future__ import annotations

import functools
import sys
import threading
from typing import Any

import torch
from torch import is_grad_enabled
from torch._guards import TracingContext
from torch.compiler import is_dynamo_compiling
from torch.nn import Module

from .._library import builtin, start, stop
from .._messages import say
from . import after_import, before_compiling
from .observer import ANNOTATIONS, AUTOGRAD_NODES, OPERATORS, SCRIPT_FUNCTIONS, Observer
from .paths import Call, Paths, repeated_call


class _Thread(threading.local):
    caller: Call | None = None


_thread = _Thread()
_paths = Paths()
_call_module = Module.__call__
_restore_module = Module.__setstate__
# Both `backward` and `grad` end here. Neither has a hook, and the compiler knows them by identity.
_run_backward = torch.autograd._engine_run_backward
# These tell crates/python/src/backward.rs whose nodes are being created, and when they are run.
_enter_module = builtin("enter_module")
_leave_module = builtin("leave_module")
_enter_backward = builtin("enter_backward")
_leave_backward = builtin("leave_backward")
_has_compiled = False


def install(*, operators: bool) -> None:
    torch.nn.modules.module.register_module_module_registration_hook(_on_registration)
    Module.__call__ = _traced_call
    Module.__setstate__ = _traced_restore
    torch.autograd._engine_run_backward = _traced_backward

    observer = Observer()
    # First, so that the range of a node under `torch-ops` opens inside those of its modules.
    observer.observe_backward(ANNOTATIONS)
    if operators:
        observer.observe(OPERATORS | AUTOGRAD_NODES | SCRIPT_FUNCTIONS)

    def meet_compiler() -> None:
        global _name, _register
        function: Any
        for function in (_is_compiling, _on_registration, _traced_restore, _traced_call, _traced_backward):
            torch._dynamo.eval_frame.skip_code(function.__code__)
        torch._dynamo.eval_frame.skip_code(repeated_call.__code__)
        _name, _register = torch.compiler.disable(_name), torch.compiler.disable(_register)

    def expect_compiled_code() -> None:
        global _has_compiled
        _has_compiled = True
        # Regions are reported as operators are, and any observer of those slows them all.
        if not operators:
            observer.observe(OPERATORS, only_compiled=True)

    if "torch._dynamo" in sys.modules:
        # It may have compiled some already.
        expect_compiled_code()
    else:
        before_compiling(expect_compiled_code)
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
    if is_dynamo_compiling() or (_has_compiled and _is_compiling()):
        return _call_module(self, *args, **kwargs)
    caller = _thread.caller
    call = (caller and repeated_call(self, caller)) or _name(self, caller)
    name = call[1]
    # Started, so that a push which the module leaves open cannot be mistaken for this range.
    started = None if name is None else start(name)
    is_entered = False
    try:
        if name is not None and is_grad_enabled():
            _enter_module(name)
            is_entered = True
        _thread.caller = call
        return _call_module(self, *args, **kwargs)
    finally:
        _thread.caller = caller
        if is_entered:
            _leave_module()
        if started is not None:
            stop(started)


def _traced_backward(*args: Any, **kwargs: Any) -> Any:
    if _is_compiling():
        return _run_backward(*args, **kwargs)
    started = start("backward")
    _enter_backward()
    try:
        return _run_backward(*args, **kwargs)
    finally:
        _leave_backward()
        stop(started)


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
        return module, type(module).__name__, caller[2] if caller else (), {}


@functools.cache
def _report(kind: str, error: str) -> None:
    say(f"cannot tell where a {kind} is in its model, so it goes by that name: {error}")
