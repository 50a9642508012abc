"""What is stored about how a session was run, and what may not change when it is resumed."""

import platform
from dataclasses import asdict
from datetime import datetime
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from gazeserver.app.job import Job
from gazeserver.paradigm.loading import BUILT_IN
from gazeserver.paradigm.progress import Checkpoint
from gazeserver.session.layout import Description, Segment
from protocol.clock import now_ns
from protocol.errors import InputError

if TYPE_CHECKING:
    from gazeserver.app.running import Run

_LIBRARIES = "gazeserver", "numpy", "numba", "pyglet", "pyzmq", "msgpack", "pydantic"


def describe_segment(run: "Run", job: Job, start: Checkpoint) -> Segment:
    request, file = run.request, run.loaded.file
    files = sorted(file.parent.glob("*.py")) if request.paradigm in BUILT_IN else [file]
    conditions = {"setup": asdict(job.setup), "fast": job.fast, "gaze": request.gaze}
    if run.gaze == "sim":
        conditions["policy"] = repr(request.policy)
    return Segment(
        started=datetime.now().astimezone().isoformat(timespec="microseconds"),
        clock_ns=None if job.fast else now_ns(),
        start=start,
        settings=run.settings.model_dump(mode="json"),
        source={each.name: each.read_text(encoding="utf-8", errors="replace") for each in files},
        versions={name: version(name) for name in _LIBRARIES}
        | {"python": platform.python_version(), "system": platform.platform()},
        conditions=conditions,
    )


def refuse_changes(stored: Description, asked: Description) -> None:
    was, now = _flat(stored), _flat(asked)
    differences = [
        f"{name} was {was.get(name)!r} and is now {now.get(name)!r}"
        for name in was | now
        if was.get(name) != now.get(name)
    ]
    if differences:
        raise InputError(
            f"Cannot resume: {'; '.join(differences)}. Use the same options, or another folder."
        )


def _flat(description: Description) -> dict[str, Any]:
    plan = description.plan
    rig = {
        f"rig {table}.{name}": value
        for table, values in description.rig.items()
        for name, value in values.items()
    }
    return (
        plan.model_dump(include={"paradigm", "participant", "seed", "trials"})
        | {"gaze": description.gaze}
        | {f"setting {name}": value for name, value in plan.settings.items()}
        | rig
    )
