"""The settings and stimuli of Kaanders et al. 2022 (eLife 11:e71768), for both experiments."""

from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from gazeserver import (
    Circle,
    DotPatch,
    Paint,
    Rectangle,
    Rig,
    Scale,
    Settings,
    Staircase,
    State,
    Text,
)
from gazeserver.experiments.rewards import Scoring, bonus_pounds, points

SIDES = ("left", "right")
Patches = dict[str, DotPatch]


class StudySettings(Settings):
    # The study's 11, 4, 6 and 5.5 cm, seen from 60 cm.
    patch_x_deg: PositiveFloat = 10.39
    patch_y_deg: float = 3.81
    circle_radius_deg: PositiveFloat = 5.71
    patch_radius_deg: PositiveFloat = 5.24
    dot_deg: PositiveFloat = 0.35
    dots_overlap: bool = True
    standard_dots: int = Field(default=50, ge=2)
    start_difference: PositiveInt = 10
    min_difference: PositiveInt = 1
    first_viewing_ms: PositiveFloat = 500
    first_viewing_gap_ms: NonNegativeFloat = 0
    scale_y_deg: float = -10.0
    scale_width_deg: PositiveFloat = 24.0
    scoring: Scoring = "linear"
    points_per_pound: PositiveFloat = 3780
    max_bonus_pounds: NonNegativeFloat = 10
    rest_ms: NonNegativeFloat = 2000

    @model_validator(mode="after")
    def _check_patches(self) -> Self:
        if self.min_difference >= self.standard_dots:
            raise ValueError("min_difference must be below standard_dots")
        if self.patch_x_deg < self.circle_radius_deg:
            raise ValueError("patch_x_deg is below circle_radius_deg, so the two sides overlap")
        if self.patch_radius_deg > self.circle_radius_deg:
            raise ValueError("patch_radius_deg is above circle_radius_deg, so dots lie outside")
        if self.dot_deg >= 2 * self.patch_radius_deg:
            raise ValueError("dot_deg is larger than a patch")
        return self


class StudyState(State):
    staircase: Staircase = Staircase(level=1)  # Until `start_staircase`.
    points: int = 0


StudyRig = Rig[Any, StudyState]


@dataclass(frozen=True)
class TrialPlan:
    stage: Literal["calibration", "practice", "main"]
    sampling_ms: float = 0  # With none, the trial ends after the first rating.
    # For fixed viewing: the side shown, or "" for neither, and for how many ms.
    schedule: tuple[tuple[str, float], ...] = ()


def center_deg(settings: StudySettings, side: str) -> tuple[float, float]:
    return settings.patch_x_deg * (1 if side == "right" else -1), settings.patch_y_deg


def square(settings: StudySettings, side: str) -> Rectangle:
    """A patch's AOI: the square round its circle."""
    diameter_deg = 2 * settings.circle_radius_deg
    return Rectangle(center_deg(settings, side), diameter_deg, diameter_deg)


def circle(settings: StudySettings, side: str, color: Paint = "white") -> Circle:
    center, aoi = center_deg(settings, side), square(settings, side)
    radius_deg = settings.circle_radius_deg
    return Circle(center, radius_deg, color=color, line_deg=0.1, name=f"{side} circle", aoi=aoi)


def patch(rig: StudyRig, side: str, count: int) -> DotPatch:
    settings = rig.settings
    return DotPatch.scatter(
        count,
        center_deg(settings, side),
        settings.patch_radius_deg,
        rig.random,
        settings.dot_deg,
        settings.dots_overlap,
        name=side,
        aoi=square(settings, side),
    )


def draw_patches(rig: StudyRig) -> Patches:
    """One patch has the standard count. The other's side and sign are two coin flips."""
    standard = rig.settings.standard_dots
    odd_side, sign = rig.random.choice(SIDES), int(rig.random.choice([-1, 1]))
    odd = standard + sign * round(rig.state.staircase.level)
    return {side: patch(rig, side, odd if side == odd_side else standard) for side in SIDES}


def in_turn(
    settings: StudySettings, patches: Patches, order: list[str]
) -> list[tuple[DotPatch | None, float]]:
    first, second = ((patches[side], settings.first_viewing_ms) for side in order)
    return [first, (None, settings.first_viewing_gap_ms), second]


def confidence_scale(settings: StudySettings) -> Scale:
    labels = "certainly wrong", "guessing", "certainly correct"
    return Scale((0, settings.scale_y_deg), settings.scale_width_deg, labels=labels, name="scale")


def prompt(text: str) -> Text:
    return Text(text, (0, -7), 0.8, name="prompt")


def start_staircase(rig: StudyRig, level: float, **rules: Any) -> None:
    """Its floor is at least 1, so a trial is never 50 against 50."""
    low, high = rig.settings.min_difference, rig.settings.standard_dots - 1
    level = min(max(level, low), high)
    rig.state.staircase = Staircase(level=level, minimum=low, maximum=high, **rules)


def scoring_rule(settings: StudySettings) -> str:
    right, wrong = (points(correct, 80, settings.scoring) for correct in (True, False))
    return (
        "Each of your two choices earns up to 100 points. When you are right, more confidence "
        "earns more; when you are wrong, it earns less. At 80% of the scale a right choice earns "
        f"{right} points and a wrong one {wrong}.\n\n"
        f"Every {settings.points_per_pound:g} points add £1 to your payment, "
        f"up to £{settings.max_bonus_pounds:g}."
    )


async def read_pages(rig: StudyRig, *pages: str) -> None:
    for page in pages:
        await rig.instruct(f"{page}\n\nPress the space bar to go on.")


async def rest(rig: StudyRig) -> None:
    text = f"Take a rest. You have {rig.state.points} points.\n\nPress the space bar to go on."
    await rig.instruct(text, lockout_ms=rig.settings.rest_ms, name="rest")


async def farewell(rig: StudyRig) -> dict[str, float]:
    settings, earned = rig.settings, rig.state.points
    bonus = bonus_pounds(earned, settings.points_per_pound, settings.max_bonus_pounds)
    await rig.instruct(
        f"That was the last trial. Thank you!\n\nYour {earned} points earn a bonus of "
        f"£{bonus:.2f}.\n\nPress the space bar to finish."
    )
    return {"points": earned, "bonus_pounds": bonus}
