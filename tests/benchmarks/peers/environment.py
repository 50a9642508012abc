"""PsychoPy and PyGaze, in an environment of their own because PsychoPy pins pyglet 1."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
_FOLDER = ROOT / ".peers"
_PACKAGES = ["psychopy-lib==2026.2.5", "esprima", "python-pygaze==0.7.6", "numba"]


def peer_python():
    """The command that runs the peers' Python, cut off from the network. Installs them once."""
    python, stamp = _FOLDER / "bin" / "python", _FOLDER / "installed.txt"
    if not stamp.exists() or stamp.read_text().split() != _PACKAGES:
        print(f"Installing the peers into {_FOLDER} (over 1 GB).", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", _FOLDER], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *_PACKAGES], check=True)
        stamp.write_text("\n".join(_PACKAGES))
    return ["unshare", "-n" if os.geteuid() == 0 else "-rn", str(python)]
