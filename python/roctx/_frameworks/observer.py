"""Has PyTorch report `record_function`, optimizer steps, compiled regions and operators to the tracer."""

from __future__ import annotations

import ctypes
import re
from pathlib import Path

import torch

from .. import _library
from .._messages import say

# The first members of `at::RecordScope`, as bits.
OPERATORS, AUTOGRAD_NODES, SCRIPT_FUNCTIONS, ANNOTATIONS = 1 << 0, 1 << 1, 1 << 2, 1 << 7

# What crates/python/src/torch.rs relies on in PyTorch's header, which has lost its comments and spaces.
_LAYOUT = (
    r"FUNCTION=0,BACKWARD_FUNCTION,TORCHSCRIPT_FUNCTION,(\w+,){4}USER_SCOPE,(\w+,){2}NUM_SCOPES",
    r"structObserverContext\{virtual~ObserverContext\(\)=default;protected:ObserverContext\(\)=default;\}",
    r"StartCallback=std::unique_ptr<ObserverContext>\(\*\)\(constRecordFunction&\);",
    r"EndCallback=void\(\*\)\(constRecordFunction&,ObserverContext\*\);",
    r"private:StartCallback\w+;EndCallback\w+;doublesampling_prob_=1\.0;"
    r"std::array<bool,static_cast<size_t>\(RecordScope::NUM_SCOPES\)>\w+=\{\};(boolneeds\w+=false;){3}\}",
    r"constchar\*name\(\)const",
)
# What crates/python/src/backward.rs relies on: all members of an event, up to the last that it reads.
_NODE_LAYOUT = (
    r"kSoftLimitCallbacks=4;",
    r"c10::SmallVector<std::unique_ptr<ObserverContext>,kSoftLimitCallbacks>(ObserverContextList)?;",
    r"usingStartEndPairs=c10::SmallVector<StartEndPair,kSoftLimitCallbacks>;StartEndPairs\w+;"
    r"uint64_t\w+\{0\};RecordScope\w+\{[\w:]+\};(bool\w+\{false\};){3}\}",
    r"virtual~RecordFunction\(\);",
    r"private:voidrunStartCallbacks\(\);StepCallbacks\w+;bool\w+=false;#ifndefNDEBUGbool\w+=false;#endif"
    r"ObserverContextList\w+;std::variant<std::string,schema_ref_t>\w+;int64_tsequence_nr_=-1;"
    r"c10::ArrayRef<constIValue>\w+;std::unordered_map<std::string,IValue>\w+;std::vector<c10::IValue>\w+;"
    r"uint64_tfwd_thread_id_=0;",
)


class Observer:
    """Does nothing, and says so, with a PyTorch whose hook is not the one we know."""

    def __init__(self) -> None:
        header = Path(torch.__file__).parent / "include/ATen/record_function.h"
        self._header = _condensed(header)
        self._torch = _library.loaded("libtorch_cpu.so") if self._declares(_LAYOUT) else None
        if self._torch is None:
            _give_up(f"{header} is missing or of another design")

    def observe(self, scopes: int, *, only_compiled: bool = False) -> None:
        if self._torch is None:
            return
        add = _library.native.rtl_python_observe_torch
        add.argtypes, add.restype = (ctypes.c_void_p, ctypes.c_int, ctypes.c_bool), ctypes.c_bool
        if not add(self._torch._handle, scopes, only_compiled):
            self._torch = None
            _give_up("libtorch_cpu.so lacks at::addGlobalCallback")

    def observe_backward(self, other_scopes: int) -> None:
        """Run each autograd node in the ranges of the modules that created it, and `observe` the rest."""
        if self._torch is None:
            return
        # Strings are of another size in the older C++ ABI.
        is_familiar = self._declares(_NODE_LAYOUT) and torch.compiled_with_cxx11_abi()
        add = _library.native.rtl_python_observe_backward
        add.argtypes, add.restype = (ctypes.c_void_p, ctypes.c_int), ctypes.c_bool
        if not (is_familiar and add(self._torch._handle, other_scopes)):
            say(
                f"with PyTorch {torch.__version__}, a backward pass is not split by module: "
                "its at::RecordFunction is of another design"
            )
            self.observe(other_scopes)

    def _declares(self, layout: tuple[str, ...]) -> bool:
        return all(re.search(part, self._header) for part in layout)


def _condensed(header: Path) -> str:
    try:
        return re.sub(r"//.*|\s", "", header.read_text(errors="replace"))
    except OSError:
        return ""


def _give_up(reason: str) -> None:
    say(f"with PyTorch {torch.__version__}, only modules and backward passes get ranges: {reason}")
