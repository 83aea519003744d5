"""Run by Python at start-up, because `rtl trace` put this folder on `PYTHONPATH`.

It sets up the package next door, and then steps aside for the user's own `sitecustomize`. Any Python may
get here, so the syntax is that of all versions, and only modules that `site` has imported are used.
"""

import os
import sys

_HERE = os.path.dirname(__file__)
_PARENT = os.path.dirname(_HERE)


class _LastResort:
    """Answers `import roctx` when nothing of the user's does."""

    @staticmethod
    def find_spec(name, path=None, target=None):
        if name != "roctx":
            return None
        from importlib.machinery import PathFinder

        return PathFinder.find_spec(name, [_PARENT])


def _set_up():
    sys.meta_path.append(_LastResort)
    if os.environ.get("RTL_FRAMEWORKS"):
        # Under another name, since `roctx` may be AMD's or the user's.
        package = sys.modules.setdefault("_rtl_roctx", type(sys)("_rtl_roctx"))
        package.__path__ = [os.path.join(_PARENT, "roctx")]
        from _rtl_roctx import _frameworks

        _frameworks.watch()


sys.path[:] = [folder for folder in sys.path if folder != _HERE]
if sys.version_info >= (3, 9):
    _set_up()
elif os.environ.get("RTL_FRAMEWORKS"):
    sys.stderr.write("rtl: --frameworks needs Python 3.9 or later, so it skips " + sys.executable + "\n")

# Python 2 would empty this module as soon as nothing held it.
_this = sys.modules.pop(__name__)
# If there is no other, `site` takes the error to mean just that.
__import__(__name__)
