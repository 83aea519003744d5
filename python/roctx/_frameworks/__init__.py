"""Waits until the program uses a framework, such as to add the ranges that `RTL_FRAMEWORKS` asks for.

This module loads before the program's own folder is on the path. So it imports nothing that Python has
not imported already, which could take the place of a module of the program's with the same name.
"""

import os
import sys

from .._messages import say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


def watch() -> None:
    """Start to wait for the frameworks, unless another copy of this package does."""
    words = os.environ.get("RTL_FRAMEWORKS", "").lower().replace(",", " ").replace(";", " ").split()
    if not words or any(getattr(finder, "is_rtl_watcher", False) for finder in sys.meta_path):
        return
    sys.meta_path.insert(0, _watcher)

    def hook_torch() -> None:
        from . import pytorch

        pytorch.install(operators="torch-ops" in words)

    def hook_triton() -> None:
        from . import triton_launches

        triton_launches.install()

    if "torch" in words or "torch-ops" in words:
        after_import("torch", hook_torch)
    if "triton" in words:
        after_import("triton", hook_triton)


def after_import(name: str, action: "Callable[[], None]") -> None:
    """Run `action` when module `name` has been imported. If it fails, the program goes on."""
    _watcher.actions[name] = action
    if sys.modules.get(name):
        _watcher.notify(name)


def before_compiling(action: "Callable[[], None]") -> None:
    """Run `action` before PyTorch's compiler next reads any code.

    Its import would be too early a sign: every optimizer imports it. Its callback for the start of a
    compilation is dropped by `torch.compiler.reset`. But each one begins by making a `TracingContext`.
    """
    if "torch._dynamo" in sys.modules:
        _before_tracing(action)
    else:
        sys.meta_path.insert(0, _CompilerWatcher(action))


def _before_tracing(action: "Callable[[], None]") -> None:
    waiting = [action]

    def first_init(*args: object, **kwargs: object) -> None:
        while waiting:
            waiting.pop()()
        if context.__init__ is first_init:
            context.__init__ = init
        init(*args, **kwargs)

    try:
        context = sys.modules["torch._guards"].TracingContext
        init = context.__init__
        # The compiler itself runs an `import` in code that it traces.
        if context.try_get() is None:
            context.__init__ = first_init
            return
    except Exception:
        # This PyTorch is of another design, and too early is only slower.
        pass
    action()


class _CompilerWatcher:
    """A finder that only listens. It stays, since to leave during a search would make that skip a finder."""

    def __init__(self, action: "Callable[[], None]") -> None:
        self._waiting = [action]

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if self._waiting and name.startswith("torch._dynamo"):
            _before_tracing(self._waiting.pop())


class _Watcher:
    """A finder that finds nothing itself, but hears when what the others found has run."""

    is_rtl_watcher = True

    def __init__(self) -> None:
        self.actions: dict[str, Callable[[], None]] = {}
        self._searching: set[str] = set()

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        # Another finder of this kind may ask us in turn.
        if name not in self.actions or name in self._searching:
            return None
        self._searching.add(name)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self._searching.discard(name)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec)
        return spec  # type: ignore[no-any-return]

    def notify(self, name: str) -> None:
        try:
            self.actions.pop(name, lambda: None)()
        except Exception as error:
            say(f"--frameworks could not hook into {name}, so ranges are missing: {error!r}")


class _Loader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, spec: "ModuleSpec") -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: "ModuleType") -> None:
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        _watcher.notify(self._spec.name)


_watcher = _Watcher()
