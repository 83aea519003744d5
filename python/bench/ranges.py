"""What a range costs, in empty Python calls. Run it plainly for the idle cost, and under `rtl trace`."""

import timeit

import roctx

SETUP = """
from roctx import RoctxRange, rangePop, rangePush
def empty(): pass
decorated = RoctxRange("step")(empty)
"""
EMPTY_CALL = "empty()"
STATEMENTS = ['rangePush("step"); rangePop()', "decorated()", 'with RoctxRange("step"): pass']
ROUNDS, CALLS, UNROLLED = 201, 100, 10


def measure(statements: list[str]) -> None:
    timers = {it: timeit.Timer(f"{it}\n" * UNROLLED, SETUP) for it in [EMPTY_CALL, *statements]}
    # Taking turns gives each statement the same share of the machine's moods.
    rounds = [{it: timer.timeit(CALLS) for it, timer in timers.items()} for _ in range(ROUNDS)]
    median = {it: sorted(times[it] for times in rounds)[ROUNDS // 2] for it in timers}
    for statement, seconds in median.items():
        nanoseconds = seconds / (CALLS * UNROLLED) * 1e9
        print(f"{statement:32} {nanoseconds:6.0f} ns {seconds / median[EMPTY_CALL]:5.1f} empty calls")


def main() -> None:
    print("recording" if roctx._library.is_tracing else "idle")
    measure(STATEMENTS)
    print("as once torch.compile has run")
    roctx.context_decorators._use_python_methods()
    measure(STATEMENTS[-1:])


if __name__ == "__main__":
    main()
