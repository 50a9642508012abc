"""What may not change when a session is resumed."""

import logging
from typing import Any

from gazeserver.paradigm.outline import first_difference
from gazeserver.session.files import changed_since, some_of
from gazeserver.session.history import History
from gazeserver.session.layout import Description, Segment
from protocol.errors import InputError

_warn = logging.getLogger(__name__).warning


def refuse_other_options(history: History, asked: Description, policy: str | None) -> None:
    stored = history.description
    # A mended paradigm may have gained or lost a setting.
    used = {k: v for segment in history.segments.values() for k, v in segment.settings.items()}
    was, now = _flat(stored), _flat(asked)
    for name in filter(used.__contains__, asked.plan.settings):
        was[f"setting {name}"], now[f"setting {name}"] = used[name], asked.plan.settings[name]
    if stored.gaze == asked.gaze:
        was["the simulated participant"] = history.segments[1].conditions.get("policy")
        now["the simulated participant"] = policy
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
        plan.model_dump(include={"participant", "seed", "trials"})
        | {"paradigm": description.paradigm_name, "gaze": description.gaze}
        | rig
    )


def refuse_edits(history: History, segment: Segment, accepted: bool) -> None:
    """The queue points into the blocks, so other plans would repeat or skip conditions."""
    last, block = history.segments[len(history.segments)], segment.start.block
    if not segment.start.finished_trials:
        return
    edits: list[str] = []
    if last.outline and segment.outline:
        was, now = ([len(b.plans) for b in each.outline or ()] for each in (last, segment))
        if was[: block + 1] != now[: block + 1]:
            raise InputError(
                f"Cannot resume: the blocks begun so far had {was[: block + 1]} trials and now "
                f"have {now[: block + 1]}. Undo that edit of `blocks`."
            )
        edits += filter(None, [first_difference(last.outline, segment.outline)])
    elif last.source != segment.source:
        _warn(
            "The paradigm has changed, and this session holds no record of its plans. "
            "Make sure that `blocks` gives the same ones in the same order."
        )
    if changed := changed_since(history, segment.folder):
        edits.append(f"the content of {some_of(changed)} is not what earlier trials showed")
    if edits and not accepted:
        raise InputError(
            f"Cannot resume: {'; '.join(edits)}. Undo that or, if the remaining trials are meant "
            "to differ, add --accept-edits."
        )
