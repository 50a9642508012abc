"""What the columns of a gaze table mean, told from their names."""

import re
from itertools import product
from pathlib import Path

from protocol.errors import InputError
from protocol.tables import column_key
from replay.options import TimeUnit

SIDES = ("", "left_", "right_")
ROLES = ("time", "trial", *(s + r for s in SIDES for r in ("x", "y", "pupil", "valid")))

_UNITS: dict[TimeUnit, str] = {
    "ms": "ms|msecs?|millis(?:econds?)?",
    "us": "[uμ]s|[uμ]secs?|micros(?:econds?)?",
    "ns": "ns|nsecs?|nanos(?:econds?)?",
    "s": "s|secs?|seconds?",
}
_TIME = re.compile(
    r"(?:(?:recording|sample|system|device|tracker|eyetracker|gaze)_?)?"
    rf"(?:time(?:_?stamp)?s??|t|ts)(?:(?:_in)?(?:_|(?!s$))(?P<unit>{'|'.join(_UNITS.values())}))?"
)
_FILLER = re.compile(
    "gaze|point|of_regard|position|pos|por|coordinate|coord|pixels?|pix|px|eye|screen|adcs|dacs|mcs"
    "|average|avg|mean|size|diameter|area|_"
)
_MEASURES = {
    "x": "xp?",
    "y": "yp?",
    "pupil": "(?:pupil|ps)",
    "valid": "(?:is)?valid(?:ity)?",
}
_NAMES = {
    side + role: re.compile(f"{mark}{measure}|{measure}{mark}")
    for side, mark in zip(SIDES, ("", "(?:left|l)", "(?:right|r)"), strict=True)
    for role, measure in _MEASURES.items()
}
_TRIAL = re.compile(r"trial_?(id|index|number|num|nr|no)?")


def unit_named(text: str) -> TimeUnit | None:
    return next((u for u, names in _UNITS.items() if re.fullmatch(names, column_key(text))), None)


def time_unit_of(key: str) -> TimeUnit | None:
    """The unit that a time column's name ends in."""
    match = _TIME.fullmatch(key)
    if match and key.endswith(("times", "timestamps", "time_stamps")):
        return None
    return unit_named((match["unit"] or "") if match else key.rpartition("_")[2])


def role_of(key: str) -> str | None:
    if _TIME.fullmatch(key):
        return "time"
    if _TRIAL.fullmatch(key):
        return "trial"
    bare = _FILLER.sub("", key.replace("mm", "") if "pupil" in key else key)
    return next((role for role, name in _NAMES.items() if name.fullmatch(bare)), None)


def gaze_sides(roles: set[str | None] | dict[str, int]) -> list[str]:
    """The prefixes of the positions to read: the eyes' own, where the table has them."""
    whole = [side for side in SIDES if f"{side}x" in roles and f"{side}y" in roles]
    return [side for side in whole if side] or whole


def find_columns(keys: list[str], chosen: dict[str, str], path: Path) -> dict[str, int]:
    """Each role's column. The user's choices come first; usual names fill in the rest."""
    columns = {role: _chosen_column(role, name, keys, path) for role, name in chosen.items()}
    if len(set(columns.values())) < len(columns):
        raise InputError(f"{path}: --column gives one column two roles. Give it one.")
    is_told, rivals = bool(gaze_sides(columns)), dict[str, str]()
    for index, key in enumerate(keys):
        role = role_of(key)
        if not role or role in chosen or index in columns.values():
            continue
        if is_told and role[-2:] in ("_x", "_y"):
            continue  # The user has said where gaze is.
        if columns.setdefault(role, index) != index:
            rivals.setdefault(role, key)
    sides = gaze_sides(columns)
    for side, axis in product(sides, "xy"):
        # Beside another position, even a plain x may be the mouse or a target.
        if (role := side + axis) in rivals:
            raise InputError(
                f"{path}: both {keys[columns[role]]} and {rivals[role]} could be {role}. "
                f"Choose with --column {side}x=NAME --column {side}y=NAME."
            )
    for side in sides:
        # Gazepoint repeats the last position through a loss, and BPOGV tells that of BPOGX.
        flag = keys[columns[f"{side}x"]].removesuffix("x") + "v"
        if flag.endswith("pogv") and flag in keys:
            columns.setdefault(f"{side}valid", keys.index(flag))
    pupils = [role for role in columns if role.endswith("pupil")]
    if len(sides) == len(pupils) == 1 and (not sides[0] or pupils == ["pupil"]):
        columns[f"{sides[0]}pupil"] = columns.pop(pupils[0])  # Only one of the two names its eye.
    return columns


def _chosen_column(role: str, name: str, keys: list[str], path: Path) -> int:
    if role not in ROLES:
        raise InputError(f"--column takes the roles {', '.join(ROLES)}, not {role!r}.")
    if name.strip() and column_key(name) in keys:
        return keys.index(column_key(name))
    if name.isdecimal() and 1 <= int(name[:9]) <= len(keys):
        return int(name) - 1
    have = ", ".join(filter(None, keys))[:300] or f"no header and {len(keys)} columns"
    raise InputError(f"{path} has no column {name!r} for {role}. It has {have}.")
