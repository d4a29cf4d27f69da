"""The finder as a C++ algorithm, where unhelix was built against ACTS's Examples framework."""

import importlib
import warnings
from functools import cache
from importlib.util import find_spec
from typing import Any

import acts
import acts.examples


@cache
def nativeModule() -> Any:
    """`unhelix._native`, or None if it was not built, or not for the ACTS that is loaded."""
    if find_spec("unhelix._native") is None:
        return None
    loaded = ".".join(map(str, acts.__version__))
    try:
        module = importlib.import_module("unhelix._native")
    except ImportError as error:
        reason = f"it does not load beside ACTS {loaded} ({error})"
    else:
        if loaded == module.ACTS_VERSION:
            return module
        reason = f"it was built for ACTS {module.ACTS_VERSION}, and this is {loaded}"
    warnings.warn(f"the Python stage replaces the native one: {reason}", stacklevel=2)
    return None
