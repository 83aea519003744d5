"""Launches from many kinds of Python frame, and prints the stack of each as the interpreter sees it."""

import ctypes
import json
import sys
import threading

gpu = ctypes.CDLL(sys.argv[1])
stacks = []


def launch():
    frame, stack = sys._getframe(), []
    while frame:
        code = frame.f_code
        stack.insert(0, [getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno])
        frame = frame.f_back
    stacks.append(stack)
    stack[-1][2] = sys._getframe().f_lineno + 1
    return gpu.launch(len(stacks))


class Layer:
    def __init__(self):
        launch()

    def __call__(self, depth):
        return self(depth - 1) if depth else launch()


def batches():
    yield launch()
    yield max(
        0,
        launch(),
    )


def größe():
    return launch()


def spin():
    while not done:
        pass


gpu.call_back(ctypes.CFUNCTYPE(ctypes.c_int)(launch))

# Another thread keeps asking for the GIL.
done = False
sys.setswitchinterval(1e-4)
busy = threading.Thread(target=spin)
busy.start()

# Often enough for the interpreter to specialise the calls.
for _ in range(20):
    Layer()(3)
list(batches())
sorted([1], key=lambda _: größe())
worker = threading.Thread(target=Layer)
worker.start()
worker.join()
# Each is freed before the next is made, at the same address.
for number, name in enumerate(["a", "b", "模型", "🔥"]):
    exec(compile("\n" * 300 * number + "launch()", f"/generated/{name}.py", "exec"))

done = True
busy.join()
print(json.dumps(stacks))
