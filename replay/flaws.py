"""A recording's flaws, gathered by kind for people to read."""

from replay.parts import Flaw

_MAX_KINDS = 100


class Flaws:
    def __init__(self) -> None:
        self.dropped_rows = 0
        self._place = "line"
        self._kinds: dict[str, tuple[int, int]] = {}  # The first line, and a count.

    def add(self, flaw: Flaw) -> None:
        self._place = flaw.place
        self.dropped_rows += flaw.dropped_rows
        if flaw.text in self._kinds or len(self._kinds) < _MAX_KINDS:
            line, count = self._kinds.get(flaw.text, (flaw.line, 0))
            self._kinds[flaw.text] = min(line, flaw.line), count + (flaw.dropped_rows or 1)

    def notes(self) -> list[str]:
        place, notes = self._place, []
        for text, (line, count) in sorted(self._kinds.items(), key=lambda kind: kind[1]):
            where = (
                f"{count} in all, the first at {place} {line}" if count > 1 else f"{place} {line}"
            )
            notes.append(f"{text} ({where})." if line else f"{text}.")
        return notes
