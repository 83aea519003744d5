"""Sees through what PyTorch wraps a module in, so that wrapping changes no name."""

from __future__ import annotations

from torch.nn import DataParallel, Module
from torch.nn.parallel import DistributedDataParallel

# Where the wrappers of `torch.compile`, `torch.export`, FSDP and checkpointing keep their module.
_KEYS = ("_orig_mod", "_export_root", "_fsdp_wrapped_module", "_checkpoint_wrapped_module")
_PARALLEL = (DataParallel, DistributedDataParallel)
# `fully_shard` and `replicate` instead give the module a subclass, with such a prefix.
_PREFIXES = ("FSDP", "DDP", "Replicate")


def is_wrapping(parent: Module, key: str) -> bool:
    return key in _KEYS or (key == "module" and isinstance(parent, _PARALLEL))


def unwrapped(module: Module) -> Module:
    # One that is still being unpickled has no children yet.
    children = getattr(module, "_modules", {})
    if len(children) == 1:
        [(key, child)] = children.items()
        if child is not None and is_wrapping(module, key):
            return unwrapped(child)
    return module


def child_at(parent: Module | None, key: str) -> Module | None:
    # A scripted module's table has no `get`.
    try:
        return None if parent is None else unwrapped(parent._modules[key])
    except KeyError:
        return None


def with_wrappers(module: Module, keys: tuple[str, ...]) -> tuple[str, ...]:
    """Add to a path from `module` the keys of the wrappers on the way."""
    every = []
    for key in keys:
        every.append(key)
        module = module._modules[key]
        while unwrapped(module) is not module:
            [(key, module)] = module._modules.items()
            every.append(key)
    return tuple(every)


def class_name(module: Module) -> str:
    kind = type(module)
    while kind.__name__.removesuffix(kind.__bases__[-1].__name__) in _PREFIXES and len(kind.__bases__) == 2:
        kind = kind.__bases__[-1]
    return kind.__name__
