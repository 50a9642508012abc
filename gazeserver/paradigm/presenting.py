"""The general phase: any stimuli and schedule, changed or ended by triggers."""

from collections.abc import Iterable
from typing import Literal, get_args

from gazeserver.kernels import rule
from gazeserver.paradigm.base import T, must_await
from gazeserver.paradigm.definition import S
from gazeserver.paradigm.draft import Draft
from gazeserver.paradigm.keys import key_names
from gazeserver.paradigm.limits import at_most
from gazeserver.paradigm.locked import parts_of
from gazeserver.paradigm.results import Ledger
from gazeserver.paradigm.stimuli import Stimuli, Stimulus, Text, listed
from gazeserver.paradigm.triggers import Trigger
from gazeserver.paradigm.viewing import Viewing, listed_steps
from gazeserver.paradigm.words import Word, tile
from protocol.display import Awaited, MeasureWords, Words
from protocol.limits import MAX_TRIGGERS

Task = Literal["look", "look_away", "read", "sample"]


class Presenting(Viewing[S, T]):
    @must_await
    async def words(self, text: Text, margin_deg: float = 1.0) -> list[Word]:
        """An AOI for each word, in reading order. The margin lies above and below the text."""
        if not isinstance(text, Text):
            raise TypeError(f"Words are measured in a Text(...), not in {text!r:.40}.")
        if not 0 <= margin_deg < 90:
            raise ValueError(f"The margin is 0 to 90 degrees, not {margin_deg}.")
        measured = await self._engine.ask(MeasureWords(text.lettering(self.screen)), Words)
        return tile(text, measured, self.screen.size_px(margin_deg))

    @must_await
    async def present(
        self,
        stimuli: Stimuli = None,
        *,
        schedule: Iterable[tuple[Stimuli, float]] = (),
        triggers: Trigger | Iterable[Trigger] = (),
        watch: Stimuli = None,
        duration_ms: float | None = None,
        until_key: str | Iterable[str] = (),
        task: Task = "look",
        name: str = "present",
    ) -> Ledger:
        """Draw the stimuli throughout and the schedule's steps in turn, as the triggers allow.

        The phase ends with its schedule or duration, on a key, or on a trigger that `ends`.
        `watch` adds AOIs to the ledger. `task` tells the simulated participant what to do.
        """
        if task not in get_args(Task):
            raise ValueError(f"The task is look, look_away, read or sample, not {task!r}.")
        draft, keys = self._draft(name, stimuli), key_names(until_key)
        if steps := listed_steps(schedule):
            if duration_ms is not None:
                raise ValueError("A schedule has its own duration. Leave out duration_ms.")
            self._schedule(draft, steps)
        self._limit(draft, duration_ms, keys)
        _add_triggers(draft, [triggers] if isinstance(triggers, Trigger) else triggers)
        draft.awaited = Awaited(task, tuple(draft.watch(i).shape for i in listed(watch)), keys)
        return await self._attempt.run(draft, keys)


def _check_swaps(triggers: list[Trigger], drawn: set[Stimulus]) -> None:
    """These would be stored as changes, though the screen stayed as it was."""
    swapped = {each for one in triggers for each in (*listed(one.show), *listed(one.hide))}
    if any(isinstance(each, Word) for each in swapped):
        raise ValueError("A word is an AOI and draws nothing. Show or hide a whole Text.")
    fixed = {part for whole in drawn - swapped for part in parts_of(whole)} - drawn
    for each in triggers:
        if fixed.intersection(listed(each.hide)):
            raise ValueError(
                f"The trigger {each.label!r} hides a part of a group, window or mask. "
                "Hide the whole, and show another in its place."
            )


def _add_triggers(draft: Draft, given: Iterable[Trigger]) -> None:
    triggers = at_most(MAX_TRIGGERS, given, "A phase can have {} triggers.")
    swaps, labels = [], set()
    drawn = set(draft.stimuli_on(range(len(draft.layers))))
    for each in triggers:
        if not isinstance(each, Trigger):
            raise TypeError(f"Expected a trigger such as Crossing or Entry, not {each!r:.40}.")
        if each.label in labels:
            raise ValueError(f"Two triggers are called {each.label!r}. Give each its own name=.")
        labels.add(each.label)
        if set(listed(each.show)) & set(listed(each.hide)):
            raise ValueError(f"The trigger {each.label!r} shows and hides the same stimulus.")
        hides = tuple(draft.draw(i, ruled=True) for i in listed(each.hide))
        # What a trigger shows as it ends the phase would otherwise never be seen.
        shows = tuple(draft.draw(i, ruled=True, stays=each.ends) for i in listed(each.show))
        swaps.append((shows, hides))
    _check_swaps(triggers, drawn)
    for each, (shows, hides) in zip(triggers, swaps, strict=True):
        area, terms = each.terms(draft.screen)
        draft.rules.append(
            rule.Trigger(
                draft.place(each.label, area),
                shows,
                hides,
                reports=each.ends,
                event=each.event,
                after_layer=draft.layer_of(each.after) if each.after else -1,
                marker=each.marker,
                **terms,
            )
        )
