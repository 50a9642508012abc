"""Runs the lab's paradigm, in this process or as a command."""

from pathlib import Path

from gazeserver.app.driving.displays import DisplayOptions
from gazeserver.app.sessions.request import Request
from gazeserver.app.sessions.running import Run

PARADIGM = Path(__file__).with_name("lab_paradigm.py")
AWKWARD = "=SUM(1) ../<script>document.title=\"hit\"</script> 'é',\t;"


def lab_run(paradigm=PARADIGM, **changes):
    usual = {"participant": "7", "gaze": "sim", "seed": 1, "display": DisplayOptions(fast=True)}
    return Run(Request(paradigm=str(paradigm), **usual | changes))


def edited(folder, old, new):
    """A copy of the paradigm with one edit."""
    text = PARADIGM.read_text()
    assert text.count(old) == 1
    (path := folder / PARADIGM.name).write_text(text.replace(old, new))
    return path
