"""The renderer's keys as the tracker's key codes."""

from protocol.display import Key

_CODES = {
    "return": 13,
    "num_enter": 13,
    "escape": 27,
    "backspace": 8,
    "tab": 9,
    "space": ord(" "),
    "up": 0x4800,
    "down": 0x5000,
    "left": 0x4B00,
    "right": 0x4D00,
    "pageup": 0x4900,
    "pagedown": 0x5100,
    **dict.fromkeys(["plus", "equal", "num_add"], ord("+")),
    **dict.fromkeys(["minus", "num_subtract"], ord("-")),
    **{f"f{number}": 0x3A00 + 0x100 * number for number in range(1, 11)},
    **{character: ord(character) for character in "abcdefghijklmnopqrstuvwxyz0123456789"},
}
_MODIFIERS = {"shift": 1, "ctrl": 64, "alt": 256}


def tracker_key(key: Key) -> tuple[int, int] | None:
    """The code and the modifiers, if the tracker knows the key."""
    if key.name not in _CODES:
        return None
    return _CODES[key.name], sum(_MODIFIERS[name] for name in key.modifiers)
