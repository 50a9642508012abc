"""The rig that a trial is handed: every kind of phase, in one object."""

from gazeserver.paradigm.base import T
from gazeserver.paradigm.definition import S
from gazeserver.paradigm.presenting import Presenting
from gazeserver.paradigm.rating import Rating
from gazeserver.paradigm.responses import Responses


class Rig(Presenting[S, T], Responses[S, T], Rating[S, T]):
    """`Rig[MySettings, MyState]` tells a type checker what `settings` and `state` are."""
