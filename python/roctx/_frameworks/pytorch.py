"""Hooks into PyTorch, in such a way that `torch.compile` makes the graphs it would make untraced.

The compiler meets a hook in two ways. Inside code that it traces, the hook does nothing. Around a graph
break the hook really runs, and the compiler is told not to compile it.
"""

from __future__ import annotations

import functools
import sys
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling
from torch.nn import Module
from torch.nn.modules import module as hooks

from .. import _library
from . import after_import
from .modules import ModuleRanges
from .observer import ANNOTATIONS, AUTOGRAD_NODES, OPERATORS, SCRIPT_FUNCTIONS, Observer

_modules = ModuleRanges()
# Both `backward` and `grad` end here. Neither has a hook, and the compiler knows them by identity.
_run_backward = torch.autograd._engine_run_backward


def install(*, operators: bool) -> None:
    hooks.register_module_module_registration_hook(_on_registration)
    hooks.register_module_forward_pre_hook(_before_forward)
    hooks.register_module_forward_hook(_after_forward, always_call=True)
    _excuse_hooks()
    torch.autograd._engine_run_backward = _backward

    observer = Observer()
    observer.observe(ANNOTATIONS | (OPERATORS | AUTOGRAD_NODES | SCRIPT_FUNCTIONS if operators else 0))

    def meet_compiler() -> None:
        for function in (_on_registration, _before_forward, _after_forward, _backward):
            torch._dynamo.eval_frame.skip_code(function.__code__)
        _modules.hide(torch.compiler.disable)
        if not operators:
            observer.observe(OPERATORS, only_compiled=True)

    after_import("torch._dynamo", meet_compiler)


def _on_registration(parent: Module, key: str, child: Module | None) -> None:
    if not is_dynamo_compiling():
        _modules.register(parent, key, child)


def _before_forward(module: Module, _inputs: object) -> None:
    if not is_dynamo_compiling():
        _modules.enter(module, sys._getframe(1))


def _after_forward(module: Module, _inputs: object, _output: object) -> None:
    if not is_dynamo_compiling():
        _modules.leave(module)


def _backward(*args: Any, **kwargs: Any) -> Any:
    if is_dynamo_compiling():
        return _run_backward(*args, **kwargs)
    started = _library.start("backward")
    try:
        return _run_backward(*args, **kwargs)
    finally:
        _library.stop(started)


def _excuse_hooks() -> None:
    """Keep a compiled model from warning about our hooks, which under `-W error` would end the program."""
    if not hasattr(hooks, "_has_any_global_hook"):
        return
    tables = [getattr(hooks, f"_global_{way}{when}_hooks") for way in ("forward", "backward") for when in ("", "_pre")]

    @functools.wraps(hooks._has_any_global_hook)
    def has_any_other() -> bool:
        return sum(map(len, tables)) > len([_before_forward, _after_forward])

    hooks._has_any_global_hook = has_any_other
