"""What the frame loop needs of a display. As it stands, the virtual display: it draws nothing."""

from collections.abc import Iterable, Iterator

from protocol.display import Beep
from protocol.marks import Mark
from renderer.images import check_images
from renderer.stage import View

# Work in steps short enough to fit between two refreshes. A step yields True if the next one can
# follow at once, and False while it waits for another thread.
Chore = Iterator[bool]


class Display:
    description = "virtual display"
    has_window = False

    def __init__(self, width_px: int, height_px: int, folder: str = ".") -> None:
        self.width_px, self.height_px, self._folder = width_px, height_px, folder

    def prepare(self, marks: Iterable[Mark]) -> Chore:
        return iter(())

    def rehearse(self, view: View) -> Chore:
        """Get ready to draw a new scene, of which this is the first view."""
        check_images(view.scene.marks, self._folder)
        return iter(())

    def draw(self, view: View) -> None:
        """Returns once the next swap would show `view`."""

    def swap(self) -> None:
        """Returns once the swap is done: at the refresh, where there is vertical sync."""

    def set_vsync(self, on: bool) -> None:
        pass

    def pump(self) -> None:
        """Report keys, pointer and focus."""

    def beep(self, beep: Beep) -> None:
        pass
