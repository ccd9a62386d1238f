"""Python imports this at start-up under `thoughtspan run`. Any Python must be able to parse it."""

import os
import sys

_here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _here]

# The sitecustomize that this one shadows runs first, and takes its rightful name.
_this = sys.modules.pop("sitecustomize")
try:
    import sitecustomize  # type: ignore[import-not-found]  # noqa: F401
except ImportError as _error:
    if getattr(_error, "name", "sitecustomize") != "sitecustomize":
        raise
finally:
    sys.modules.setdefault("sitecustomize", _this)
    try:
        if sys.version_info < (3, 11):  # noqa: UP036
            raise ImportError("it needs Python 3.11 or later")
        from thoughtspan._setup.pipeline import launched
    except Exception as _error:
        sys.stderr.write("thoughtspan: " + sys.executable + " runs untraced: " + str(_error) + "\n")
    else:
        launched()
