import pickle
from contextlib import closing
from threading import Timer
from types import SimpleNamespace

import pytest

from gazeserver.app.driving import parent
from protocol.link import Link
from protocol.records import Entry, Finished, Notice, Page
from protocol.serving import Goodbye

FINISHED = Page(b"", (Entry(0, False, Finished("", {})),))
FETCHED = Page(b"", (Entry(0, True, Notice("The file was fetched.")),))


@pytest.mark.parametrize("early", [0, 1])
def test_pages_that_arrive_after_the_loop_has_exited_are_kept(monkeypatch, early):
    """On a busy machine, the thread that reads the socket can be that far behind."""
    pages, taken, link = [FINISHED, FETCHED], [], Link()
    family = parent._Family(SimpleNamespace(setup=None, closing_s=30), taken.append, list)
    stragglers = Timer(0.3, lambda: [link.send(each) for each in (*pages[early:], Goodbye())])

    def ending():
        if family._link._keeper.socket.closed and not stragglers.ident:  # It has been accepted.
            stragglers.start()
        return stragglers.ident and "exit status 0"

    def start(_, briefing):
        link.join(pickle.loads(briefing)[0])
        for page in pages[:early]:
            link.send(page)
        return SimpleNamespace(dismiss=lambda: None, end=lambda _: None, ending=ending)

    monkeypatch.setattr(parent, "Child", start)
    monkeypatch.setattr(parent, "_STRAGGLER_MS", 30_000)
    with closing(link):
        finished = family.run()
        stragglers.join()
    assert finished.reason == ""
    assert [entry for page in taken for entry in page.entries] == [p.entries[0] for p in pages]
