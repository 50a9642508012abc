"""Phases that wait for the participant: fixation, choices and instructions."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from gazeserver.engine.plan import Triggered
from gazeserver.paradigm.base import RigBase, T, must_await
from gazeserver.paradigm.definition import S
from gazeserver.paradigm.draft import Draft, checked_ms
from gazeserver.paradigm.interruptions import Interruption
from gazeserver.paradigm.keys import key_names
from gazeserver.paradigm.limits import at_most
from gazeserver.paradigm.results import Response
from gazeserver.paradigm.stimuli import Cross, Stimuli, Stimulus, Text, has_area
from protocol.clock import MS, NEVER_NS, ns_from_ms
from protocol.display import Awaited
from protocol.geometry import Ellipse, bounds
from protocol.limits import MAX_AOIS

_V = TypeVar("_V")
_Option = TypeVar("_Option", bound=Stimulus)


class Responses(RigBase[S, T]):
    @must_await
    async def fixate(
        self,
        target: Stimulus | None = None,
        radius_deg: float = 2.0,
        hold_ms: float = 300,
        summed: bool = False,
        timeout_ms: float | None = 10_000,
        also: Stimuli = None,
        name: str = "fixation",
    ) -> Response[None]:
        """Wait until gaze has held near the target, by default a central cross.

        After `timeout_ms` the tracker is recalibrated and the trial goes back in the queue.
        """
        target = target or Cross(color=self.ink)
        draft = self._draft(name, also)
        draft.draw(target, stays=True)  # No empty frame before the next phase.
        radius_px = self.screen.size_px(2 * radius_deg) / 2
        window = Ellipse(*bounds(target.area(self.screen)).center, radius_px, radius_px)
        draft.add_rule(
            target, window, reports=True, dwell_ms=hold_ms, summed=summed, from_first_flip=True
        )
        draft.awaited = Awaited("fixate", (window,))
        held, rt_ms = await self._held(draft, timeout_ms)
        if held is None:
            raise Interruption(f"No fixation within {timeout_ms:g} ms.", "calibrate")
        return Response(None, rt_ms, await self._attempt.close(draft))

    @must_await
    async def choose_by_gaze(
        self,
        options: Iterable[_Option],
        hold_ms: float = 400,
        summed: bool = False,
        also: Stimuli = None,
        name: str = "choice",
    ) -> Response[_Option]:
        """Draw the options, and wait until gaze has entered one and held there."""
        if not (offered := at_most(MAX_AOIS, options, "A phase can watch {} AOIs.")):
            raise ValueError("A choice needs at least one option.")
        draft = self._draft(name, also)
        for option in offered:
            draft.draw(option)
        areas = tuple(draft.add_answer(option, hold_ms, summed=summed).shape for option in offered)
        draft.awaited = Awaited("choose", areas)
        held, rt_ms = await self._held(draft, None)
        assert held
        return Response(offered[held.rule], rt_ms, await self._attempt.close(draft))

    @must_await
    async def choose_by_key(
        self,
        options: Mapping[str, _V],
        lockout_ms: float = 0,
        also: Stimuli = None,
        name: str = "choice",
    ) -> Response[_V]:
        """Wait for one of the keys, and answer with its option. Stimuli among those are drawn."""
        if not options or not isinstance(options, Mapping):
            raise ValueError('Give each key its option, as in {"f": "yes", "j": "no"}.')
        draft = self._draft(name, also)
        keys, values = key_names(options), list(options.values())
        stimuli = [value for value in values if isinstance(value, Stimulus)]
        for each in stimuli:
            draft.draw(each)
        areas = tuple(draft.watch(each).shape for each in stimuli if has_area(each))
        draft.awaited = Awaited(
            "choose" if len(keys) > 1 else "key",
            areas if len(areas) == len(keys) else (),
            keys,
            by_key=True,
            after_ms=checked_ms(lockout_ms),
        )
        ledger = await self._attempt.run(draft, keys, lockout_ms)
        assert ledger.key and ledger.key_ms is not None
        return Response(values[keys.index(ledger.key)], ledger.key_ms - lockout_ms, ledger)

    @must_await
    async def instruct(
        self,
        text: str | Stimuli,
        keys: str | Iterable[str] = "space",
        lockout_ms: float = 300,
        name: str = "instructions",
    ) -> Response[str]:
        """Show a text, or any stimuli, until a key is pressed. A break has a long lock-out."""
        shown = Text(text, color=self.ink) if isinstance(text, str) else text
        return await self.choose_by_key({k: k for k in key_names(keys)}, lockout_ms, shown, name)

    async def _held(self, draft: Draft, timeout_ms: float | None) -> tuple[Triggered | None, float]:
        """Open a phase and wait for its first rule to report; also gives the time that took."""
        _, start_ns = await self._attempt.open(draft)
        until_ns = NEVER_NS if timeout_ms is None else start_ns + ns_from_ms(timeout_ms)
        while (event := await self._engine.wait(until_ns)) is not None:
            if isinstance(event, Triggered):
                return event, (event.time_ns - start_ns) / MS
        return None, (until_ns - start_ns) / MS
