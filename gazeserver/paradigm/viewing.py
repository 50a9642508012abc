"""Phases in which the participant looks: timed, or revealed by gaze or key."""

from collections.abc import Iterable, Mapping

from gazeserver.paradigm.base import RigBase, T, must_await
from gazeserver.paradigm.definition import S
from gazeserver.paradigm.draft import Draft
from gazeserver.paradigm.keys import key_names
from gazeserver.paradigm.limits import MAX_STEPS, at_most
from gazeserver.paradigm.results import Ledger
from gazeserver.paradigm.stimuli import Stimuli, Stimulus, has_area, listed
from protocol.display import Awaited


def listed_steps(schedule: Iterable[tuple[Stimuli, float]]) -> list[tuple[Stimuli, float]]:
    steps = at_most(MAX_STEPS, schedule, "A schedule can have {} steps.")
    if any(isinstance(step, Stimulus) for step in steps):
        raise TypeError("A schedule is a list of pairs, as in [(cue, 200), (None, 500)].")
    return steps


class Viewing(RigBase[S, T]):
    @must_await
    async def show(self, stimuli: Stimuli, duration_ms: float, name: str = "show") -> Ledger:
        """Show stimuli, or with None only the backdrop, for the nearest whole number of frames."""
        return await self.play([(stimuli, duration_ms)], name=name)

    @must_await
    async def play(
        self,
        schedule: Iterable[tuple[Stimuli, float]],
        gate_on_gaze: bool = False,
        watch: Stimuli = None,
        name: str = "play",
    ) -> Ledger:
        """Show each step's stimuli for its duration in ms, with no frame between steps.

        With `gate_on_gaze`, a stimulus is drawn only while gaze is in it as well.
        `watch` adds AOIs to the ledger without drawing them.
        """
        draft = self._draft(name)
        self._schedule(draft, schedule, gate_on_gaze)
        for each in listed(watch):
            draft.watch(each)
        return await self._attempt.run(draft)

    @must_await
    async def reveal_on_gaze(
        self,
        stimuli: Stimuli,
        duration_ms: float | None = None,
        until_key: str | Iterable[str] = (),
        dwell_ms: float = 0,
        hysteresis_deg: float = 0,
        also: Stimuli = None,
        name: str = "reveal",
    ) -> Ledger:
        """Draw each stimulus only while gaze is in it, once it has been there for `dwell_ms`."""
        draft = self._draft(name, also)
        hysteresis_px = self.screen.size_px(hysteresis_deg)
        areas = []
        for each in listed(stimuli):
            shows = (draft.draw(each, ruled=True),)
            aoi = draft.add_rule(each, shows=shows, dwell_ms=dwell_ms, hysteresis_px=hysteresis_px)
            areas.append(aoi.shape)
        keys = key_names(until_key)
        draft.awaited = Awaited("sample", tuple(areas), keys)
        self._limit(draft, duration_ms, keys)
        return await self._attempt.run(draft, keys)

    @must_await
    async def reveal_on_key(
        self,
        stimuli: Mapping[str, Stimulus],
        duration_ms: float,
        also: Stimuli = None,
        name: str = "reveal",
    ) -> Ledger:
        """A key shows its stimulus, which stays until another's key is pressed."""
        if not isinstance(stimuli, Mapping):
            raise TypeError('Give each key its stimulus, as in {"f": left, "j": right}.')
        draft = self._draft(name, also)
        keys = key_names(stimuli)
        layers = [draft.draw(each, ruled=True) for each in stimuli.values()]
        areas = tuple(draft.watch(each).shape for each in stimuli.values())
        draft.awaited = Awaited("sample", areas, keys, by_key=True)
        self._limit(draft, duration_ms, ())
        phase, _ = await self._attempt.open(draft)
        while key := await self._attempt.press(keys):
            phase.show({layers[keys.index(key.name)]}, "key", key.time_ns)
        return await self._attempt.close(draft)

    def _schedule(
        self, draft: Draft, schedule: Iterable[tuple[Stimuli, float]], gated: bool = False
    ) -> None:
        for stimuli, duration_ms in listed_steps(schedule):
            layers = []
            for each in listed(stimuli):
                layers.append(draft.draw(each, timed=True, ruled=gated))
                if gated and each not in draft.rows:
                    draft.add_rule(each, shows=(layers[-1],))
                elif has_area(each):
                    draft.watch(each)
            draft.add_step(duration_ms, tuple(layers))
        if not draft.steps:
            raise ValueError("A timed phase needs a duration above 0 ms.")

    def _limit(self, draft: Draft, duration_ms: float | None, keys: tuple[str, ...]) -> None:
        if duration_ms is not None:
            self._schedule(draft, [(None, duration_ms)])
        if not draft.steps and not keys:
            raise ValueError("This phase would never end. Give it duration_ms or until_key.")
