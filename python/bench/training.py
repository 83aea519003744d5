"""What `--frameworks torch` adds to a training step, beside `torch.profiler`. It needs `roctx` installed.

The hooks cannot be taken out of a process, so each variant has its own. They take turns on one core.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

UNSELECTED = {"RTL_FRAMEWORKS": "torch", "RTL_SELECTED_REGIONS": "absent"}
UNTRACED, PROFILED = "untraced", "torch.profiler"
EMPTY, COMPILED = "an observer that does nothing", "nothing selected, after a torch.compile"
VARIANTS: dict[str, dict[str, str]] = {
    UNTRACED: {},
    # It shows how far two processes differ by chance.
    "untraced again": {},
    EMPTY: UNSELECTED,
    "nothing selected": UNSELECTED,
    "one layer selected": {**UNSELECTED, "RTL_SELECTED_REGIONS": "model.layers.1,model.layers.1.backward"},
    "all selected": {"RTL_FRAMEWORKS": "torch"},
    COMPILED: UNSELECTED,
    PROFILED: {},
}
WARM_UP_STEPS, STEPS_PER_TURN = 20, 3


def empty_the_hooks() -> None:
    """Leave only the observer, which then sees no backward pass: what PyTorch spends on calling one."""
    import torch

    from roctx._frameworks.pytorch import _call_module, _run_backward

    torch.nn.Module.__call__ = _call_module
    torch.autograd._engine_run_backward = _run_backward


def work(variant: str) -> None:
    """For each line of input, print the seconds that a step takes."""
    if VARIANTS[variant]:
        import roctx  # noqa: F401
    import torch
    from small_transformer import training_step

    torch.set_num_threads(1)
    if variant == EMPTY:
        empty_the_hooks()
    if variant == COMPILED:
        torch.compile(lambda x: x + 1, backend="eager")(torch.ones(1))
    step = training_step()
    for _ in range(WARM_UP_STEPS):
        step()
    print(flush=True)
    for _ in sys.stdin:
        # Starting and stopping the profiler is not timed.
        with torch.profiler.profile() if variant == PROFILED else contextlib.nullcontext():
            # This one fills the caches that the others emptied.
            step()
            start = time.perf_counter()
            for _ in range(STEPS_PER_TURN):
                step()
            seconds = (time.perf_counter() - start) / STEPS_PER_TURN
        print(seconds, flush=True)


class Worker:
    def __init__(self, variant: str, trace: Path) -> None:
        settings = VARIANTS[variant] and {**VARIANTS[variant], "RTL_OUTPUT": str(trace)}
        self._log = trace.with_suffix(".log")
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, __file__, "--worker", variant],
                env={**os.environ, **settings},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
            )
        self._answer()

    def take_turn(self) -> float:
        assert self.process.stdin
        self.process.stdin.write(b"\n")
        return float(self._answer())

    def _answer(self) -> bytes:
        assert self.process.stdout
        return self.process.stdout.readline() or sys.exit(self._log.read_text())


def measure(rounds: int) -> list[dict[str, float]]:
    """Return each round's seconds by variant, from one set of processes."""
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        workers = {}
        for number, variant in enumerate(VARIANTS):
            workers[variant] = Worker(variant, Path(folder, f"{number}.db"))
            stack.enter_context(workers[variant].process)
        order, times = list(VARIANTS), []
        for _ in range(rounds):
            random.shuffle(order)
            times.append({variant: workers[variant].take_turn() for variant in order})
        return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=3, help="how often the processes are started anew")
    parser.add_argument("--rounds", type=int, default=100, help="how many turns each process takes")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        work(options.worker)
        return
    if "RTL_RUN" in os.environ:
        parser.error("run it without `rtl trace`, which would trace every variant")
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    sets = [measure(options.rounds) for _ in range(options.sets)]
    untraced = statistics.median(times[UNTRACED] for rounds in sets for times in rounds)
    print(f"An untraced step takes {untraced * 1e3:.2f} ms. Against it: the median, lowest and highest set")
    for variant in list(VARIANTS)[1:]:
        ratios = [statistics.median(times[variant] / times[UNTRACED] for times in rounds) for rounds in sets]
        print(f"{variant:42} {statistics.median(ratios):.3f}  {min(ratios):.3f}  {max(ratios):.3f}")


if __name__ == "__main__":
    main()
