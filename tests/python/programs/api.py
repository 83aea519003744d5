"""Calls every function of the module, and checks the results, which are the same idle or traced."""

import threading

import roctx
from roctx.context_decorators import RoctxProfiler, RoctxRange

assert roctx.getThreadId() == threading.get_native_id()
assert roctx.nameOsThread("main thread") == 0
assert roctx.nameHipDevice("first") == roctx.nameHipDevice(name="second", device_id=1) == 0

assert [roctx.rangePush("outer"), roctx.rangePush(msg=b"inner")] == [0, 1]
assert [roctx.rangePop(), roctx.rangePop()] == [1, 0]

first, second = roctx.rangeStart("first"), roctx.rangeStart(msg="second")
assert 0 < first != second
stopper = threading.Thread(target=roctx.rangeStop, args=[first])
stopper.start()
stopper.join()
assert roctx.rangeStop(id=second) is None
assert [roctx.mark(None), roctx.rangeStart(None), roctx.rangeStop(None)] == [None] * 3

for name in ["größe 🙂", "half \ud800", "cut\0off", ""]:
    roctx.mark(name)

for call, wrong in [(roctx.rangePush, None), (roctx.mark, 3), (roctx.nameOsThread, 3), (RoctxRange, len)]:
    try:
        call(wrong)
    except TypeError as error:
        assert str(error) == f"a name must be str or bytes, not {type(wrong).__name__}"
    else:
        raise AssertionError(call)

assert roctx.profilerPause() == 0
roctx.mark("paused")
with RoctxProfiler() as result:
    roctx.mark("window")
    assert result == 0
RoctxProfiler(tid=roctx.getThreadId())(roctx.mark)("decorated window")
roctx.mark("paused")
assert roctx.profilerResume(tid=0) == 0

with RoctxRange("a") as a, RoctxRange(), RoctxRange(msg="b") as b:
    assert [a, b] == [0, 1]
