"""The EDF's messages, in the forms that Data Viewer reads. No I/O and no clock."""

import re
from collections import Counter, deque
from collections.abc import Mapping

from protocol.clock import MS
from protocol.codec import Message
from protocol.display import Flip, Scene
from protocol.geometry import Aoi, Ellipse, Polygon, bounds
from protocol.records import Marker, TrialBroken, TrialFinished, TrialStarted, Value

LONGEST = 119
_LONGEST_NAME = 40
# What a reader of the file would act on, what the Host would format, and all but plain ASCII.
_UNSAFE = re.compile(
    r"[^ -~]|[%\\]|!(?=[A-Z])|T(?=RIALID|RIAL_RESULT)|(?:D(?=ISPLAY_COORDS)|G(?=AZE_COORDS))"
)


def _escape(found: re.Match[str]) -> str:
    code = ord(found[0])
    return f"\\x{code:02x}" if code < 0x100 else ascii(found[0])[1:-1]


def as_text(value: object) -> str:
    """A user's text as it may stand in a message, with Python's escapes for the rest."""
    return _UNSAFE.sub(_escape, str(value)[:LONGEST])


def _as_name(name: str) -> str:
    return as_text(name.replace(" ", "_"))[:_LONGEST_NAME] or "unnamed"


def _interest_area(number: int, aoi: Aoi) -> str:
    """Data Viewer's areas stand still, and a message holds few corners: the label says so."""
    shape, label = aoi.shape, _as_name(aoi.name) + "_at_start" * any(aoi.velocity_px_per_s)
    if isinstance(shape, Polygon):
        corners = " ".join(f"{round(x)},{round(y)}" for x, y in shape.corners)
        if len(whole := f"!V IAREA FREEHAND {number} {corners} {label}") <= LONGEST:
            return whole
        label += "_bounds"
    box, kind = bounds(shape), "ELLIPSE" if isinstance(shape, Ellipse) else "RECTANGLE"
    edges = " ".join(str(round(edge)) for edge in (box.left, box.top, box.right, box.bottom))
    return f"!V IAREA {kind} {number} {edges} {label}"


class Messages:
    """Follows the session, and queues what the file should say of it."""

    def __init__(self) -> None:
        self._dated: deque[tuple[int, str]] = deque()
        self._undated: deque[str] = deque()
        self._coming: Scene | None = None
        self._scene: Scene | None = None
        self._visible: set[int] = set()
        self._in_trial = False
        self._areas: set[Aoi] = set()
        self._names: Counter[str] = Counter()
        self._numbers: dict[tuple[str, int], int] = {}  # An area keeps its number across trials.

    def __bool__(self) -> bool:
        return bool(self._dated or self._undated)

    def add(self, text: str) -> None:
        self._undated.append(text)

    def pop(self, now_ns: int) -> str:
        """The next message, to be sent at once: it starts with its age, if it has a date."""
        if not self._dated:
            return self._undated.popleft()[:LONGEST]
        time_ns, text = self._dated.popleft()
        return f"{max(0, round((now_ns - time_ns) / MS))} {text}"[:LONGEST]

    def observe(self, seen: Message) -> None:
        match seen:
            case Flip():
                self._flip(seen)
            case Scene():
                self._coming = seen
            case Marker(text, time_ns):
                self._dated.append((time_ns, as_text(text)))
            case TrialStarted(trial):
                self._in_trial, self._areas, self._names = True, set(), Counter()
                self.add(f"TRIALID {trial}")
            case TrialFinished(row=row):
                self._end_trial(row, 0)
            case TrialBroken(trial, attempt, reason=reason):
                self._end_trial({"trial": trial, "attempt": attempt, "broken": reason}, -1)

    def break_off(self) -> None:
        if self._in_trial:
            self._end_trial({"broken": "The session broke off."}, -1)

    def _end_trial(self, row: Mapping[str, Value], result: int) -> None:
        for name, value in row.items():
            text = "." if value is None or value == "" else as_text(value)
            self.add(f"!V TRIAL_VAR {_as_name(name)} {text}")
        self.add(f"TRIAL_RESULT {result}")
        self._in_trial = False

    def _flip(self, flip: Flip) -> None:
        texts = []
        if self._coming and flip.scene == self._coming.number:
            self._scene, self._coming, self._visible = self._coming, None, set()
            texts.append(f"PHASE_START {_as_name(self._scene.name)}")
            self._add_areas(self._scene)
        if not (scene := self._scene) or flip.scene != scene.number:
            return
        visible = {i for i in flip.visible if scene.layers[i].ruled or scene.layers[i].timed}
        for verb, layers in ("HIDE", self._visible - visible), ("SHOW", visible - self._visible):
            texts += [f"{verb} {_as_name(scene.layers[i].name)}" for i in sorted(layers)]
        self._visible = visible
        if flip.closed:
            self._scene = None
            texts.append(f"PHASE_END {_as_name(scene.name)}")
        self._dated.extend((flip.flip_ns, text) for text in texts)

    def _add_areas(self, scene: Scene) -> None:
        for aoi in scene.aois:
            if self._in_trial and aoi not in self._areas:
                self._areas.add(aoi)
                self._names[aoi.name] += 1
                key = aoi.name, self._names[aoi.name]
                self.add(_interest_area(self._numbers.setdefault(key, len(self._numbers) + 1), aoi))
