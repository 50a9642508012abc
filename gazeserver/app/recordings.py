"""Any recording by its path."""

from replay.recording import open_recording as open_recording
from replay.recording import read_recording as read_recording
