from contextlib import closing
from types import SimpleNamespace

from gazeserver.app.driving.parent import _Family
from protocol.link import Link
from protocol.records import Entry, Notice, Page


def test_a_page_sent_just_before_the_loop_exits_is_kept():
    """On a busy machine, both can happen between the parent's last read and its next look."""
    pages, last = [], Page(b"", (Entry(0, True, Notice("The file was fetched.")),))
    family, loop, unsent = (
        _Family(SimpleNamespace(closing_s=30), pages.append, list),
        Link(),
        [last],
    )

    def ending():
        while unsent:
            loop.send(unsent.pop())
            assert family._link.socket.poll(30_000)
        return "exit status 0"

    with closing(family._link), closing(loop):
        loop.join(family._link.invite())
        assert family._link.accept(30)
        family._loop = SimpleNamespace(dismiss=lambda: None, ending=ending)
        family._wind_up()
    assert pages == [last]
