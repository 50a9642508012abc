"""Takes messages to the stage in order, and holds a scene back until it can be drawn at once."""

from collections import deque
from concurrent.futures import ThreadPoolExecutor

from protocol.clock import now_ns
from protocol.codec import Message
from protocol.display import Beep, Gaze, MeasureWords, Prepare, Scene
from renderer.display import Chore, Display
from renderer.post import Post
from renderer.stage import Stage


class Intake:
    def __init__(self, stage: Stage, display: Display, post: Post, folder: str) -> None:
        self._stage, self._display, self._post, self._folder = stage, display, post, folder
        self._held: deque[tuple[Message, int]] = deque()  # A scene, and all that came after it.
        self._opening: Chore | None = None
        self._chores: deque[Chore] = deque()
        self._measurer = ThreadPoolExecutor(1)

    def take(self) -> bool:
        """Hand on what has arrived. Returns whether the stage got anything but gaze."""
        for received, at_ns in self._post.take():
            if type(received) is Gaze:
                self._stage.receive(received, at_ns)
            elif type(received) is Prepare:
                self._chores.append(self._display.prepare(received.marks))
            elif type(received) is MeasureWords:
                self._chores.append(self._measure(received))
            elif type(received) is Beep:
                self._display.beep(received)
            else:
                self._held.append((received, at_ns))
        news = False
        while self._held and type(self._held[0][0]) is not Scene:
            self._stage.receive(*self._held.popleft())
            news = True
        return news

    def work(self, until_ns: int) -> bool:
        """Do chores until then, a waiting scene's first. Returns whether more could be done now."""
        if self._held and self._opening is None:
            self._opening = self._open_newest()
        if self._opening:
            can_go_on = _advance(self._opening, until_ns)
            if can_go_on is None:
                self._opening = None
            return can_go_on is not False
        if not self._chores:
            return False
        can_go_on = _advance(self._chores[0], until_ns)
        if can_go_on is None:
            self._chores.popleft()
        return can_go_on is not False

    def _open_newest(self) -> Chore:
        # A scene that was replaced while it waited (a camera image, say) is never built.
        for _ in range(max(i for i, (held, _) in enumerate(self._held) if type(held) is Scene)):
            self._held.popleft()
        scene = self._held[0][0]
        assert isinstance(scene, Scene)
        yield from self._display.rehearse(self._stage.first_view(scene))
        self._stage.receive(self._held.popleft()[0], now_ns())

    def _measure(self, request: MeasureWords) -> Chore:
        def measure() -> Message:
            from renderer.text import measure_words

            return measure_words(request.lettering, self._folder)

        words = self._measurer.submit(measure)
        words.add_done_callback(lambda _: self._post.wake())
        while not words.done():
            yield False
        self._post.send(words.result())


def _advance(chore: Chore, until_ns: int) -> bool | None:
    """Step until time is up (True), the chore has to wait (False), or it is done (None)."""
    while (can_go_on := next(chore, None)) and now_ns() < until_ns:
        pass
    return can_go_on
