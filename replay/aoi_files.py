"""Areas of interest from a table, or from an interest area set (.ias) of EyeLink Data Viewer."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from protocol.errors import InputError
from protocol.geometry import Aoi, Ellipse, Polygon, Rect, Shape, bounds
from protocol.limits import MAX_AOIS, MAX_POLYGON_CORNERS, MAX_SIDE_PX
from protocol.tables import find_header, parse_number, read_table, read_text

_MAX_FILE_BYTES = 2**24
_EDGES = ("left", "top", "right", "bottom")
# A start time may stand before each area. A dynamic one has an end time too.
_IAS_LINE = re.compile(
    r"^[ \t]*((?:-?[\d.]+[ \t]+){0,2})(RECTANGLE|ELLIPSE|FREEHAND)[ \t]+(\d+)[ \t]+(.*)",
    re.I | re.M,
)
_CORNER = re.compile(r"\s*(-?\d+(?:\.\d*)?)\s*,\s*(-?\d+(?:\.\d*)?)(?=\s|$)")

_Entry = tuple[int, str, Shape]  # With its line.


def read_aois(path: Path, screen_px: tuple[int, int]) -> tuple[Aoi, ...]:
    text = read_text(path, _MAX_FILE_BYTES)
    is_ias = _IAS_LINE.search(text) and not find_header(text, _is_header)
    entries = _ias_entries(path, text) if is_ias else _table_entries(path)
    aois: dict[str, Aoi] = {}
    for line, name, shape in entries:
        if len(aois) == MAX_AOIS:
            raise InputError(f"{path} holds more than {MAX_AOIS} AOIs. Split it.")
        if fault := _fault(name, shape, screen_px, name in aois, may_overhang=bool(is_ias)):
            raise InputError(f"{path}, line {line}: {fault}")
        aois[name] = Aoi(name, shape)
    if not aois:
        raise InputError(f"{path} holds no AOIs. Add a row for each under the header.")
    return tuple(aois.values())


def _is_header(keys: list[str]) -> bool:
    return {"name", *_EDGES} <= set(keys) and "" not in keys[:1]  # A comment starts with "#".


def _fault(
    name: str, shape: Shape, screen_px: tuple[int, int], taken: bool, may_overhang: bool
) -> str:
    """Data Viewer lets areas overhang. In a typed table, that is a slip or another screen."""
    box, (width_px, height_px) = bounds(shape), screen_px
    if not name:
        return "the AOI has no name. Give it one."
    if "\ufffd" in name:
        return f"the name {name!r} is not UTF-8. Save the file as UTF-8."
    if min(name) < " ":
        return f"the name {name!r} holds a control character. Type it again."
    if taken:
        return f"the name {name!r} is used twice. Give each AOI its own."
    if not all(math.isfinite(getattr(box, edge)) for edge in _EDGES):
        return f"AOI {name!r} needs a number for each of {', '.join(_EDGES)}."
    if box.width <= 0 or box.height <= 0:
        return (
            f"AOI {name!r} has no area. Right must exceed left and bottom must exceed top, "
            "in pixels from the top left."
        )
    overhang_px = max(-box.left, -box.top, box.right - width_px, box.bottom - height_px)
    is_outside = min(box.right, box.bottom, width_px - box.left, height_px - box.top) <= 0
    if is_outside or overhang_px > (MAX_SIDE_PX if may_overhang else 0):
        return (
            f"AOI {name!r} ({box.left:g}, {box.top:g} to {box.right:g}, {box.bottom:g}) reaches "
            f"off the {width_px}x{height_px} screen. Correct it, or give the size with --screen."
        )
    if box.right <= 1 and box.bottom <= 1:
        return f"AOI {name!r} seems to be in fractions of the screen. Give it in pixels."
    return ""


def _boxed(kind: str, box: Rect) -> Shape:
    return Ellipse(*box.center, box.width / 2, box.height / 2) if kind == "ellipse" else box


def _table_entries(path: Path) -> Iterator[_Entry]:
    table = read_table(path, ("name", *_EDGES))
    kinds = table.text("shape") if "shape" in table.columns else [""] * len(table.rows)
    edges = [table.numbers(edge).tolist() for edge in _EDGES]
    for line, name, kind, *box in zip(table.lines, table.text("name"), kinds, *edges, strict=True):
        if kind.lower() not in ("", "rectangle", "ellipse"):
            raise InputError(f"{path}, line {line}: shape is rectangle or ellipse, not {kind!r}.")
        yield line, name, _boxed(kind.lower(), Rect(*box))


def _ias_entries(path: Path, text: str) -> Iterator[_Entry]:
    """Labels repeat in reading studies, one for each word, so a repeat gets its id added."""
    names, starts = set[str](), set[str]()
    for line, row in enumerate(text.splitlines(), 1):
        if not (row := row.strip()) or row.startswith("#"):
            continue
        if not names and not any(map(str.isdigit, row)):
            continue  # Data sets add a header.
        try:
            if not (match := _IAS_LINE.fullmatch(row)):
                raise ValueError("expected RECTANGLE, ELLIPSE or FREEHAND, an id and coordinates.")
            times, kind, number, rest = match.groups()
            starts.add(times.strip() or "0")
            if len(starts) > 1 or len(times.split()) > 1:
                raise ValueError(
                    "AOIs with start and end times, or that start at different times, cannot be "
                    "replayed. Keep one line for each AOI, without its times, and choose the "
                    "period with --from and --to."
                )
            label, shape = _ias_area(kind.lower(), rest)
        except ValueError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
        name = f"{label} ({number})" if label in names else label or number
        names.add(name)
        yield line, name, shape


def _ias_area(kind: str, rest: str) -> tuple[str, Shape]:
    if kind == "freehand":
        corners, at = list[tuple[float, float]](), 0
        while len(corners) <= MAX_POLYGON_CORNERS and (corner := _CORNER.match(rest, at)):
            corners.append((float(corner[1]), float(corner[2])))
            at = corner.end()
        if not 3 <= len(corners) <= MAX_POLYGON_CORNERS:
            raise ValueError(f"FREEHAND needs 3 to {MAX_POLYGON_CORNERS} corners, each as x,y.")
        return rest[at:].strip().strip('"'), Polygon(tuple(corners))
    *cells, label = [*rest.split(None, 4), *[""] * 4][:5]
    values = [parse_number(cell.replace(",", "."), ".") for cell in cells]
    box = Rect(*[math.nan if value is None else value for value in values])
    return label.strip('"'), _boxed(kind, box)
