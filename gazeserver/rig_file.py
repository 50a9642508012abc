"""rig.toml: the facts about a lab's screen and tracker."""

import tomllib
from collections.abc import Callable
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from gazeserver.paradigm.mistakes import describe_invalid
from protocol.errors import InputError
from protocol.geometry import Screen
from protocol.limits import MAX_SIDE_PX
from protocol.samples import Eye

DEFAULT_PATH = Path("rig.toml")

TEMPLATE = """\
# The rig on which participants are tested. Degrees of visual angle rest on these values.

[screen]
# Measure these five, fill them in and remove their "#". They have no defaults.
# The resolution:
# width_px = 1920
# height_px = 1080
# The lit part of the screen, without its frame:
# width_cm = 59.8
# height_cm = 33.6
# From the eyes to the centre of the screen:
# distance_cm = 60

refresh_hz = 60     # As set in the system's display settings.
number = 0          # Which screen the participant sees: 0 is the first.
fullscreen = true   # In a window, the desktop can delay or tear frames.
immediate = false   # Flip the moment a change arrives. Only for variable-refresh monitors.

[tracker]
address = "100.1.1.1"
rate_hz = 1000
# eye = "right"     # "left", "right" or "both". Left out, the Host PC's choice stands.
link_filter = 1     # 0 off, 1 standard, 2 extra. Each level adds a sample of delay.
calibration = "HV9"
"""

_Side = Annotated[int, Field(ge=64, le=MAX_SIDE_PX)]
_Centimetres = Annotated[float, Field(ge=5, le=1000)]
_PIXEL_SHAPE_TOLERANCE = 0.03
_QUOTED_OR_NOT = BeforeValidator(
    lambda value: int(value) if isinstance(value, str) and value.strip().isdecimal() else value
)


def _in_case(change: Callable[[str], str]) -> BeforeValidator:
    return BeforeValidator(lambda value: change(value) if isinstance(value, str) else value)


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _names_in_any_case(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        if len(lowered := {name.lower(): value for name, value in table.items()}) < len(table):
            raise ValueError("a name stands twice, in different letter case")
        return lowered


class ScreenTable(_Table):
    width_px: _Side
    height_px: _Side
    width_cm: _Centimetres
    height_cm: _Centimetres
    distance_cm: Annotated[float, Field(ge=10, le=400)]
    refresh_hz: Annotated[float, Field(ge=20, le=1000)] = 60
    number: Annotated[int, Field(ge=0)] = 0
    fullscreen: bool = True
    immediate: bool = False

    @property
    def geometry(self) -> Screen:
        return Screen(self.width_px, self.height_px, self.width_cm, self.distance_cm)

    @model_validator(mode="after")
    def _pixels_are_square(self) -> Self:
        if abs(self.geometry.height_cm / self.height_cm - 1) > _PIXEL_SHAPE_TOLERANCE:
            raise ValueError(
                f"{self.width_px} by {self.height_px} pixels that are {self.width_cm} cm wide are "
                f"{self.geometry.height_cm:.1f} cm high, not {self.height_cm}. Measure the lit "
                "width and height again, and use the monitor's native resolution"
            )
        return self


class TrackerTable(_Table):
    # pylink would take an empty address for its own default.
    address: Annotated[str, AfterValidator(lambda text: str(IPv4Address(text)))] = "100.1.1.1"
    rate_hz: Annotated[Literal[250, 500, 1000, 2000], _QUOTED_OR_NOT] = 1000
    eye: Annotated[Eye | None, _in_case(str.lower)] = None
    link_filter: Annotated[Literal[0, 1, 2], _QUOTED_OR_NOT] = 1
    calibration: Annotated[Literal["H3", "HV3", "HV5", "HV9", "HV13"], _in_case(str.upper)] = "HV9"


class RigFile(_Table):
    screen: ScreenTable
    tracker: TrackerTable = Field(default_factory=TrackerTable)


def read_rig(path: Path) -> RigFile:
    try:
        return RigFile.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise InputError(
            f"Cannot read {path} ({error.strerror}). A real participant needs the screen's size "
            "and distance: write the file with `gazeserver init` and fill it in."
        ) from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path}: {error}. A line is name = value, with plain spaces; numbers have a decimal "
            "point and no unit, text stands in straight quotes, and true and false are lower case."
        ) from None
    except ValidationError as error:
        is_unfilled = all(problem["type"] == "missing" for problem in error.errors())
        mend = 'Fill in the screen\'s five measures, and remove the "#" before each'
        raise InputError(
            f"{path}: {describe_invalid(error)}. {mend if is_unfilled else 'Mend it there'}."
        ) from None


def write_template(path: Path) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(TEMPLATE)
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror}). Name another file.") from None
