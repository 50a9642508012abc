"""A pyglet window that reports keys, pointer and focus as messages."""

import math
import os
import sys
from collections.abc import Callable
from typing import Any, Literal

import pyglet

from protocol.clock import now_ns
from protocol.codec import Message
from protocol.display import Focus, Key, Pointer, Setup
from protocol.errors import WITHOUT_WINDOW, InputError, SessionError

_Modifier = Literal["shift", "ctrl", "alt"]


class Window:
    """The area to draw on is `size_px`. A larger full screen has it in its middle."""

    def __init__(
        self, setup: Setup, report: Callable[[Message], None], caption: str = "gazeserver"
    ) -> None:
        self._report = report
        self._closed = False
        self._native = native = _open(setup, caption)
        self.framebuffer_px: tuple[int, int] = native.get_framebuffer_size()
        self.size_px = setup.width_px, setup.height_px
        spare_x_px = self.framebuffer_px[0] - setup.width_px
        spare_y_px = self.framebuffer_px[1] - setup.height_px
        if min(spare_x_px, spare_y_px) < 0:
            raise _too_small(setup, *self.framebuffer_px)
        self.corner_px = spare_x_px // 2, spare_y_px // 2  # From the bottom left, as in OpenGL.

        from pyglet.gl import gl_info

        system = type(native).__name__.removesuffix("Window")
        self.description = f"{system}, {gl_info.get_renderer()}, {gl_info.get_version_string()}"
        native.set_mouse_visible(setup.cursor)
        native.push_handlers(
            on_key_press=lambda symbol, modifiers: self._on_key(symbol, modifiers, True),
            on_key_release=lambda symbol, modifiers: self._on_key(symbol, modifiers, False),
            on_activate=lambda: report(Focus(True, now_ns())),
            on_deactivate=lambda: report(Focus(False, now_ns())),
            on_close=self._on_close,
            on_resize=lambda *_: True,  # The painter owns the viewport.
        )
        if setup.cursor:
            native.push_handlers(
                on_mouse_enter=self._on_pointer,
                on_mouse_motion=self._on_pointer,
                on_mouse_drag=self._on_pointer,
                on_mouse_leave=lambda *_: self._on_pointer(math.nan, math.nan),
            )

    def _on_key(self, symbol: int, modifiers: int, down: bool) -> bool:
        time_ns, key = now_ns(), pyglet.window.key
        masks: dict[_Modifier, int] = {
            "shift": key.MOD_SHIFT,
            "ctrl": key.MOD_CTRL,
            "alt": key.MOD_ALT,
        }
        name = "return" if symbol == key.RETURN else key.symbol_string(symbol).lower().lstrip("_")
        held = tuple(modifier for modifier, mask in masks.items() if modifiers & mask)
        self._report(Key(name, down, time_ns, held))
        return True  # Or pyglet closes the window on Esc.

    def _on_pointer(self, x_px: float, up_px: float, *_: int) -> None:
        width_px, height_px = self.size_px
        x_px, y_px = x_px - self.corner_px[0], height_px - 1 - (up_px - self.corner_px[1])
        inside = 0 <= x_px < width_px and 0 <= y_px < height_px
        self._report(Pointer((x_px, y_px) if inside else (math.nan, math.nan), now_ns()))

    def _on_close(self) -> bool:
        self._closed = True
        return True

    def pump(self) -> None:
        """Report what has happened. Raises SessionError once the close button has been used."""
        self._native.dispatch_events()
        if self._closed:
            raise SessionError("The window was closed.")

    def flip(self) -> None:
        self._native.flip()

    def set_vsync(self, on: bool) -> None:
        self._native.set_vsync(on)

    def close(self) -> None:
        self._native.close()


def _too_small(setup: Setup, width_px: int, height_px: int) -> InputError:
    return InputError(
        f"Screen {setup.screen} has {width_px}x{height_px} pixels, too few for "
        f"{setup.width_px}x{setup.height_px}. Correct the size in the rig file, or choose "
        f"another screen. {WITHOUT_WINDOW}"
    )


def _open(setup: Setup, caption: str) -> Any:
    # pyglet reads these when its window and OpenGL modules are first used.
    pyglet.options.debug_gl = False
    pyglet.options.shadow_window = False
    pyglet.options["dpi_scaling"] = "platform" if setup.fullscreen else "real"
    # Without a graphics card: a change is drawn in less time than it takes Mesa to wake a thread.
    os.environ.setdefault("LP_NUM_THREADS", "0")
    try:
        screens = pyglet.display.get_display().get_screens()
    except Exception as error:  # Each platform raises its own.
        raise SessionError(
            f"No display can be opened ({error}). Run on a desktop. {WITHOUT_WINDOW}"
        ) from None
    if not 0 <= setup.screen < len(screens):
        found = ", ".join(f"{i} ({each.width}x{each.height})" for i, each in enumerate(screens))
        raise InputError(f"There is no screen {setup.screen}. Choose from: {found}.")
    screen = screens[setup.screen]
    scale = screen.get_scale() if sys.platform == "darwin" else 1  # macOS counts points.
    width_px, height_px = round(screen.width * scale), round(screen.height * scale)
    if setup.width_px > width_px or setup.height_px > height_px:
        raise _too_small(setup, width_px, height_px)
    # Given a size, a full screen would change the monitor's mode.
    size = (None, None) if setup.fullscreen else (setup.width_px, setup.height_px)
    try:
        config = pyglet.gl.Config(double_buffer=True, red_size=8, major_version=3, minor_version=3)  # type: ignore[abstract]
        native = pyglet.window.Window(
            *size,
            caption,
            fullscreen=setup.fullscreen,
            vsync=not setup.immediate,
            screen=screen,
            config=config,
        )
    except Exception as error:
        raise SessionError(
            f"No OpenGL 3.3 window can be opened ({error or type(error).__name__}). Install the "
            f"graphics driver (on Debian: libgl1 and libgl1-mesa-dri). {WITHOUT_WINDOW}"
        ) from None
    if not setup.fullscreen and len(screens) > 1:
        native.set_location(
            screen.x + round((width_px - setup.width_px) / scale / 2),
            screen.y + round((height_px - setup.height_px) / scale / 2),
        )
    return native
