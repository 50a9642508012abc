"""What is stored about how a session was run."""

import platform
import re
import sys
from dataclasses import asdict
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from gazeserver.paradigm.outline import Outline
from gazeserver.paradigm.progress import Checkpoint
from gazeserver.session.layout import Segment
from protocol.clock import now_ns

if TYPE_CHECKING:
    from gazeserver.app.sessions.running import Run

_LIBRARIES = "gazeserver", "numpy", "numba", "pyglet", "pyzmq", "msgpack", "pydantic"
_OWN = "gazeserver", "protocol", "renderer", "replay"


def modules_beside(file: Path) -> dict[str, Path]:
    """The modules and packages beside a paradigm's file that have been imported."""
    found = {}
    for name, module in list(sys.modules.items()):
        path = Path(getattr(module, "__dict__", {}).get("__file__") or "")
        if path.suffix == ".py" and file.parent in path.parents:
            top = path.relative_to(file.parent).parts[0]
            # Not what lies in a virtual environment there, nor the product in its own checkout.
            if path.parent == file.parent or (top == name.split(".")[0] and top not in _OWN):
                found[name] = path
    return found


def paradigm_source(file: Path) -> dict[str, str]:
    return {
        each.relative_to(file.parent).as_posix(): each.read_text(encoding="utf-8", errors="replace")
        for each in sorted({file, *modules_beside(file).values()})
        if each.is_file()
    }


def describe_segment(run: "Run", start: Checkpoint, outline: Outline) -> Segment:
    request, fast = run.request, run.request.display.fast
    conditions = {"setup": asdict(run.setup), "fast": fast, "gaze": request.gaze}
    for name in "accept_rig", "accept_edits", "speed", "skip_gaps", "faults":
        conditions[name] = getattr(request, name)
    if run.gaze == "sim":
        conditions["policy"] = re.sub(r" at 0x\w+", "", repr(request.policy))
    return Segment(
        started=datetime.now().astimezone().isoformat(timespec="microseconds"),
        clock_ns=None if fast else now_ns(),
        start=start,
        settings=run.settings.model_dump(mode="json"),
        source=paradigm_source(run.loaded.file),
        versions={name: version(name) for name in _LIBRARIES}
        | {"python": platform.python_version(), "system": platform.platform()},
        conditions=conditions,
        outline=outline,
    )
