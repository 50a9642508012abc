"""What is stored about how a session was run, and what may not change when it is resumed."""

import platform
import re
import sys
from dataclasses import asdict
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gazeserver.app.driving.job import Job
from gazeserver.paradigm.progress import Checkpoint
from gazeserver.session.layout import Description, Segment
from protocol.clock import now_ns
from protocol.errors import InputError

if TYPE_CHECKING:
    from gazeserver.app.sessions.running import Run

_LIBRARIES = "gazeserver", "numpy", "numba", "pyglet", "pyzmq", "msgpack", "pydantic"
_OWN = "gazeserver", "protocol", "renderer", "replay"


def paradigm_source(file: Path) -> dict[str, str]:
    """A loaded paradigm's file, and the modules and packages beside it that have been imported."""
    files = {file}
    for name, module in list(sys.modules.items()):
        path = Path(getattr(module, "__dict__", {}).get("__file__") or "")
        if path.suffix == ".py" and file.parent in path.parents:
            top = path.relative_to(file.parent).parts[0]
            # Not what lies in a virtual environment there, nor the product in its own checkout.
            if path.parent == file.parent or (top == name.split(".")[0] and top not in _OWN):
                files.add(path)
    return {
        each.relative_to(file.parent).as_posix(): each.read_text(encoding="utf-8", errors="replace")
        for each in sorted(files)
        if each.is_file()
    }


def describe_segment(run: "Run", job: Job, start: Checkpoint) -> Segment:
    request = run.request
    conditions = {"setup": asdict(job.setup), "fast": job.fast, "gaze": request.gaze}
    if run.gaze == "sim":
        conditions["policy"] = re.sub(r" at 0x\w+", "", repr(request.policy))
    return Segment(
        started=datetime.now().astimezone().isoformat(timespec="microseconds"),
        clock_ns=None if job.fast else now_ns(),
        start=start,
        settings=run.settings.model_dump(mode="json"),
        source=paradigm_source(run.loaded.file),
        versions={name: version(name) for name in _LIBRARIES}
        | {"python": platform.python_version(), "system": platform.platform()},
        conditions=conditions,
    )


def refuse_changes(stored: Description, asked: Description) -> None:
    # A mended paradigm may have gained or lost a setting.
    settings = [name for name in stored.plan.settings if name in asked.plan.settings]
    was, now = _flat(stored, settings), _flat(asked, settings)
    differences = [
        f"{name} was {was.get(name)!r} and is now {now.get(name)!r}"
        for name in was | now
        if was.get(name) != now.get(name)
    ]
    if differences:
        raise InputError(
            f"Cannot resume: {'; '.join(differences)}. Use the same options, or another folder."
        )


def _flat(description: Description, settings: list[str]) -> dict[str, Any]:
    plan = description.plan
    rig = {
        f"rig {table}.{name}": value
        for table, values in description.rig.items()
        for name, value in values.items()
    }
    return (
        plan.model_dump(include={"participant", "seed", "trials"})
        | {"paradigm": description.paradigm_name, "gaze": description.gaze}
        | {f"setting {name}": plan.settings[name] for name in settings}
        | rig
    )
