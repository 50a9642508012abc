"""Markers for EEG and other recorders, dated to their flip."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Protocol

from protocol.codec import Message
from protocol.errors import InputError
from protocol.records import Marker


class Sender(Protocol):
    def send(self, marker: Marker) -> None:
        """Never blocks: the loop calls it."""

    def take_reports(self) -> Sequence[Message]:
        """What belongs in the journal."""

    def close(self) -> None: ...


def _import(kind: str) -> ModuleType:
    try:
        return import_module(f"gazeserver.markers.{kind}")
    except ImportError:
        package = {"lsl": "pylsl", "ttl": "pyserial"}[kind]
        raise InputError(f"--{kind} needs {package}. Install it: pip install {package}") from None


@dataclass(frozen=True)
class MarkerOptions:
    lsl_name: str | None = None
    ttl_port: str | None = None
    ttl_ms: float = 10.0
    ttl_baud: int = 115_200

    def __bool__(self) -> bool:
        return bool(self.lsl_name or self.ttl_port)

    def check(self) -> None:
        if self.lsl_name:
            _import("lsl")
        if self.ttl_port:
            self._open_ttl().close()

    def open(self) -> list[Sender]:
        senders = [self._open_ttl()] if self.ttl_port else []
        return senders + ([_import("lsl").Outlet(self.lsl_name)] if self.lsl_name else [])

    def _open_ttl(self) -> Sender:
        pulser: Sender = _import("ttl").Pulser(self.ttl_port, self.ttl_baud, self.ttl_ms)
        return pulser
