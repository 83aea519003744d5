"""Names a module by its path in the model that runs it.

PyTorch's modules do not know their parents. What is kept here is checked whenever it is used, so names stay
right when a model is edited, and it is weak, so it keeps no weights alive.
"""

from __future__ import annotations

import inspect
import traceback
import weakref
from collections.abc import Iterator
from types import FunctionType
from typing import Optional

from torch.nn import Module

from .wrappers import child_at, class_name, is_wrapping, unwrapped, with_wrappers

Keys = tuple[str, ...]

# By a module's id: the keys that lead to it, wrappers' too; its name; whether the model had a part `model`.
Routes = dict[int, tuple[Keys, str, bool]]
# A plain tuple, since a named one takes longer to make than a route to follow. It has:
# - the module;
# - its name, or `None` if a wrapper that calls the module has that already;
# - the models that are running, outermost first;
# - the routes from the first of them, for the calls that the module makes.
Call = tuple[Module, Optional[str], tuple[Module, ...], Routes]


def repeated_call(module: Module, caller: Call) -> Call | None:
    """Do as `Paths.call` does, if that has named the module before and it is still in its place.

    This is what most calls cost, so it calls no other function of Python's.
    """
    _, _, models, routes = caller
    try:
        keys, name, had_part = routes[id(module)]
        found = models[0]
        if ("model" in found._modules) is not had_part:
            return None
        for key in keys:
            found = found._modules[key]
    except Exception:
        return None
    return (module, name, models, routes) if found is module else None


class _Place:
    __slots__ = ("below", "key", "model", "module", "parent", "routes")

    def __init__(self, module: weakref.ref[Module]) -> None:
        self.module = module
        self.parent: weakref.ref[Module] | None = None
        self.key = ""
        # The first model that ran with it inside.
        self.model: weakref.ref[Module] | None = None
        # Once it has run as a model, the paths in it, by id.
        self.below: dict[int, Keys] = {}
        self.routes: Routes = {}


class Paths:
    def __init__(self) -> None:
        # By id, since a module may define `__eq__` or have no hash.
        self._places: dict[int, _Place] = {}

    def register(self, parent: Module, key: str, child: Module | None) -> None:
        """Note a new child. It keeps a parent that it has: slicing a `Sequential` must not move it."""
        if child is not None and not is_wrapping(parent, key):
            child = unwrapped(child)
            if self._parent(child) is None:
                place = self._place(child)
                place.parent, place.key = weakref.ref(parent), key

    def call(self, module: Module, caller: Call | None) -> Call:
        inner = unwrapped(module)
        calling, _, models, _ = caller or (None, None, (), None)
        outer = None if calling is None else unwrapped(calling)
        name = None
        if outer is not inner or calling is module:
            name, models = self._locate(inner, outer, models)
        # What a wrapper calls may have to go without a name, which no route says.
        return module, name, models, self._place(models[0]).routes if models and module is inner else {}

    def _locate(
        self, module: Module, caller: Module | None, models: tuple[Module, ...]
    ) -> tuple[str, tuple[Module, ...]]:
        """Return the module's name, and the models that are running once it does."""
        for model in models:
            if (keys := self._path(model, module)) is not None:
                name = _name(model, keys)
                if keys and model is models[0]:
                    route = with_wrappers(model, keys), name, "model" in model._modules
                    self._place(model).routes[id(module)] = route
                return name, models

        # The running model may have been edited. Only the caller is searched, as strangers are common.
        if caller is not None and any(it is module for it, _ in _walk(caller)):
            model = next((it for it in models if self._path(it, caller) is not None), caller)
        else:
            model = self._model_of(module)
        if (keys := self._path(model, module)) is None:
            keys = self._explore(model).get(id(module), ())
        return _name(model, keys) if keys else class_name(module), (*models, model)

    def _model_of(self, module: Module) -> Module:
        """Choose the model for a call that comes from none, such as one from `generate` or a checkpoint."""
        holders = self._holders(module)
        for holder in holders:
            if self._place(holder).below:
                return holder
        first = self._place(module).model
        if first and (model := first()) is not None and self._path(model, module) is not None:
            return model
        return next(filter(_can_run, reversed(holders)), module)

    def _holders(self, module: Module) -> list[Module]:
        """Return the module and those above it. A part that refers back to its model is not above that."""
        holders, depths = [module], {id(module): 1}
        while (parent := self._parent(holders[-1])) is not None:
            if id(parent) in depths:
                return holders[: depths[id(parent)]]
            holders.append(parent)
            depths[id(parent)] = len(holders)
        return holders

    def _path(self, model: Module, module: Module) -> Keys | None:
        keys = self._place(model).below.get(id(module))
        found: Module | None = model
        for key in keys or ():
            found = child_at(found, key)
        return keys if found is module else None

    def _explore(self, model: Module) -> dict[int, Keys]:
        below = {}
        for module, keys in _walk(model):
            below[id(module)] = keys
            place = self._place(module)
            if place.model is None or place.model() is None:
                place.model = weakref.ref(model)
            # Some containers add children unseen.
            for key, child in list(module._modules.items()):
                self.register(module, key, child)
        self._place(model).below = below
        self._place(model).routes.clear()
        return below

    def _parent(self, module: Module) -> Module | None:
        place = self._place(module)
        parent = place.parent() if place.parent else None
        return parent if child_at(parent, place.key) is module else None

    def _place(self, module: Module) -> _Place:
        places, key = self._places, id(module)
        if key not in places:
            places[key] = _Place(weakref.ref(module, lambda _: places.pop(key, None)))
        return places[key]


def _name(model: Module, keys: Keys) -> str:
    if not keys:
        return class_name(model)
    # A model that has a part called `model`, as most from Hugging Face do, needs no second one.
    return ".".join(keys if "model" in model._modules else ("model", *keys))


def _walk(top: Module) -> Iterator[tuple[Module, Keys]]:
    """Do as `named_modules` does, where a shared module has its first path, but see through wrappers."""
    seen = set()
    waiting: list[tuple[Module, Keys]] = [(top, ())]
    while waiting:
        module, keys = waiting.pop()
        if id(module) not in seen:
            seen.add(id(module))
            yield module, keys
            children = reversed(list(module._modules.items()))
            waiting += [(unwrapped(child), (*keys, key)) for key, child in children if child is not None]


def _can_run(holder: Module) -> bool:
    """Tell a model from a mere container: it has a `forward`, or another of its methods is running."""
    own = [vars(kind) for kind in type(holder).__mro__ if kind is not Module]
    if any("forward" in members for members in [vars(holder), *own]):
        return True
    # By code, since reading a frame's `self` would keep all its variables alive.
    running = {frame.f_code for frame, _ in traceback.walk_stack(inspect.currentframe())}
    methods = (it for members in own for it in members.values() if isinstance(it, FunctionType))
    return any(getattr(inspect.unwrap(it), "__code__", None) in running for it in methods)
