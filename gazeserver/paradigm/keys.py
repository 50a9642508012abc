"""Names of keys, as paradigms write them."""

import re
from collections.abc import Iterable

_ALIASES = {"enter": "return", " ": "space", "grave": "quoteleft"}
_KNOWN = re.compile(
    r"[a-z0-9]|f([1-9]|1[0-9]|20)|[lr](shift|ctrl|alt)|left|right|up|down|space|return|tab"
    r"|delete|home|end|pageup|pagedown|comma|period|slash|semicolon|minus|plus|equal|apostrophe"
    r"|bracketleft|bracketright|backslash|quoteleft|backspace"
    r"|num_([0-9]|enter|add|subtract|multiply|divide|decimal|separator|left|right|up|down)"
)


def key_names(keys: str | Iterable[str]) -> tuple[str, ...]:
    """A key that no keyboard sends would hold the session up for ever, so it is refused."""
    given = [keys] if isinstance(keys, str) else [str(key) for key in keys]
    names = tuple(_ALIASES.get(key.lower(), key.lower()) for key in given)
    for name in names:
        if not _KNOWN.fullmatch(name):
            raise ValueError(
                f"{name!r} is not a key for responses. Use a letter, a digit, or a name such as "
                "left, right, up, down, space or return. Esc is the experimenter's."
            )
    return names
