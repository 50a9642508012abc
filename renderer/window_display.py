"""The real display: a window, its painter and its loudspeaker."""

from collections.abc import Callable, Iterable

from protocol.codec import Message
from protocol.display import Beep, Setup
from protocol.marks import Mark
from renderer.beep import Beeper
from renderer.display import Chore, Display
from renderer.stage import View
from renderer.window import Window


class WindowDisplay(Display):
    has_window = True

    def __init__(
        self,
        setup: Setup,
        report: Callable[[Message], None],
        wake: Callable[[], None] = lambda: None,
        *,
        caption: str = "gazeserver",
        scale: float = 1.0,
    ) -> None:
        """`wake` is called from another thread when a waiting chore can go on.

        Scenes are drawn `scale` times their size, in a window of the size that `setup` gives.
        """
        self._window = window = Window(setup, report, caption)
        super().__init__(*window.framebuffer_px)
        self.description = window.description
        # Only now, since importing OpenGL fails where the window has a better error to give.
        from renderer.gpu import Gpu
        from renderer.painter import Painter

        self._gpu = Gpu(window.size_px, window.corner_px, setup.background)
        self._painter = Painter(self._gpu, setup.folder, scale, wake)
        self._beeper = Beeper()

    def prepare(self, marks: Iterable[Mark]) -> Chore:
        return self._painter.prepare(marks)

    def rehearse(self, view: View) -> Chore:
        return self._painter.rehearse(view)

    def draw(self, view: View) -> None:
        """A scene that was not rehearsed is built on the spot."""
        self._painter.draw(view)

    def overlay(self, marks: Iterable[Mark]) -> None:
        """Add marks to this frame alone, after `draw`: for what is never the same twice."""
        self._painter.overlay(marks)

    def swap(self) -> None:
        self._window.flip()
        self._gpu.await_swap()
        self._painter.swapped()

    def set_vsync(self, on: bool) -> None:
        self._window.set_vsync(on)

    def pump(self) -> None:
        self._window.pump()

    def beep(self, beep: Beep) -> None:
        self._beeper.play(beep)

    def close(self) -> None:
        self._window.close()
