"""SR Research's `pylink`, which is proprietary and so imported only when asked for."""

import io
import sys
from contextlib import redirect_stdout
from typing import Any

from protocol.errors import InputError

_INSTALL = "pip install sr-research-pylink"
_NEWEST_PYTHON = 3, 14  # For which its version 2.2.596 is built.


def import_pylink() -> Any:
    try:
        with redirect_stdout(io.StringIO()):  # It prints its version.
            import pylink
    except (ImportError, SyntaxError) as error:
        version = "{}.{}".format
        too_new = (
            f" If pip finds none for Python {version(*sys.version_info)}, install gazeserver in "
            f"Python {version(*_NEWEST_PYTHON)}."
        ) * (sys.version_info[:2] > _NEWEST_PYTHON)
        raise InputError(
            f"An EyeLink needs SR Research's package sr-research-pylink ({error}). "
            f"Install it: {_INSTALL} (or, in the checkout, pip install '.[eyelink]').{too_new}"
        ) from None
    if not hasattr(pylink, "EyeLinkCustomDisplay"):
        raise InputError(
            "The pylink that is installed is not SR Research's package sr-research-pylink. "
            f"Replace it: pip uninstall pylink pylink-square, then {_INSTALL}."
        )
    return pylink
