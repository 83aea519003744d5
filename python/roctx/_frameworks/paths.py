"""Names a module by its place in its model.

PyTorch's modules do not know their parents. The links kept here are checked whenever they are followed, so
names stay right when a model is edited, and they are weak, so they keep no weights alive.
"""

from __future__ import annotations

import weakref
from typing import Any

from torch.nn import DataParallel, Module
from torch.nn.parallel import DistributedDataParallel

# Where the wrappers of `torch.compile`, FSDP and checkpointing keep the module that they stand for.
_WRAPPED = frozenset(["_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"])


class _Place:
    __slots__ = ("is_explored", "key", "module", "parent")

    def __init__(self, module: weakref.ref[Module]) -> None:
        self.module = module
        self.parent: weakref.ref[Module] | None = None
        self.key = ""
        self.is_explored = False


class Paths:
    def __init__(self) -> None:
        # By id, since a module may define `__eq__` or have no hash.
        self._places: dict[int, _Place] = {}

    def register(self, parent: Module, key: str, child: Module | None) -> None:
        """Note a new child. It keeps a parent that it has: slicing a `Sequential` must not move it."""
        if child is not None and self._parent(child) is None:
            self._link(parent, key, child)

    def name(self, module: Module, caller: Module | None) -> str | None:
        """Return the name for a call from `caller`, or `None` if the wrapper that calls has that name."""
        root, keys = self._climb(module)
        # Copying and unpickling make children unseen, and a model may take over parts of another.
        if caller is not None and not keys:
            self._explore(caller)
            root, keys = self._climb(module)
        if (caller is None or not keys) and not self._place(root).is_explored:
            self._explore(root, steal=caller is None)
            root, keys = self._climb(module)

        path = [key for key in reversed(keys) if key not in _WRAPPED]
        if not path:
            return type(module).__name__
        if keys[0] in _WRAPPED and caller is self._parent(module):
            return None
        # A model that has a part called `model`, as most from Hugging Face do, needs no second one.
        return ".".join(path if "model" in _unwrapped(root)._modules else ["model", *path])

    def _climb(self, module: Module) -> tuple[Module, list[str]]:
        """Return the top of the model, and the keys that lead there."""
        keys: list[str] = []
        seen = {id(module)}
        while (parent := self._parent(module)) is not None and id(parent) not in seen:
            if isinstance(parent, (DataParallel, DistributedDataParallel)):
                break
            keys.append(self._places[id(module)].key)
            seen.add(id(parent))
            module = parent
        return module, keys

    def _parent(self, module: Module) -> Module | None:
        place = self._places.get(id(module))
        if place is None or place.parent is None:
            return None
        parent: Any = place.parent()
        try:
            return parent if parent is not None and parent._modules[place.key] is module else None
        except KeyError:
            return None

    def _explore(self, top: Module, *, steal: bool = False) -> None:
        """Link what is below `top`. A shared module gets its first path, as in `named_modules`."""
        self._place(top).is_explored = True
        seen = {id(top)}

        def visit(parent: Module) -> None:
            for key, child in list(parent._modules.items()):
                if child is not None and id(child) not in seen:
                    seen.add(id(child))
                    if steal or self._parent(child) is None:
                        self._link(parent, key, child)
                    visit(child)

        visit(top)

    def _link(self, parent: Module, key: str, child: Module) -> None:
        place = self._place(child)
        place.parent, place.key = weakref.ref(parent), key

    def _place(self, module: Module) -> _Place:
        places, key = self._places, id(module)
        if key not in places:
            places[key] = _Place(weakref.ref(module, lambda _: places.pop(key, None)))
        return places[key]


def _unwrapped(module: Any) -> Any:
    for key in _WRAPPED:
        if key in module._modules:
            return _unwrapped(module._modules[key])
    return module
