"""Sets up a fresh clone, then plays the demo or runs the tests. Needs only Python 3.11 or later.

python3 scripts/dev.py demo [options of `gazeserver demo`]
python3 scripts/dev.py test [options of pytest]
"""

import os
import shutil
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if sys.platform == "win32" else "bin")
TEST_EXTRAS = "[analysis,dev,edf,eyelink,lsl,ttl]"
FOR_A_WINDOW = ["libgl1", "libglx-mesa0", "libgl1-mesa-dri", "libglu1-mesa", "fonts-dejavu-core"]
FOR_TESTS = ["xvfb", "xdotool", "iproute2", "chromium", "fonts-noto-core", "fonts-droid-fallback"]


def install_python_packages(extras: str) -> None:
    if not shutil.which("pip", path=PROGRAMS):  # Also after a first try that failed half-way.
        if not find_spec("ensurepip"):
            install_debian_packages([f"python3.{sys.version_info.minor}-venv"])
        venv.create(ENVIRONMENT, with_pip=True)
    stamp = ENVIRONMENT / f"installed{extras}"
    wanted = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing into {ENVIRONMENT} ...", file=sys.stderr)
    install = [PROGRAMS / "python", "-m", "pip", "install", "--quiet", "-e", f".{extras}"]
    pinned = [*install, "--only-binary", ":all:", "--constraint", "constraints.txt"]
    if subprocess.run(pinned, cwd=ROOT, stdout=sys.stderr).returncode:
        # As on a newer Python or an Intel Mac, where pip would otherwise try to compile numpy.
        print("The pinned versions do not fit this computer. Trying others ...", file=sys.stderr)
        subprocess.run([*install, "--prefer-binary"], cwd=ROOT, stdout=sys.stderr, check=True)
    stamp.write_bytes(wanted)


def install_debian_packages(names: list[str]) -> None:
    if not shutil.which("apt-get"):
        return
    query = ["dpkg-query", "--show", "--showformat=${Package} ${db:Status-Status}\n", *names]
    states = subprocess.run(query, capture_output=True, text=True).stdout.splitlines()
    if missing := [name for name in names if f"{name} installed" not in states]:
        print(f"Installing {', '.join(missing)} ...", file=sys.stderr)
        apt = [*(["sudo"] if os.geteuid() else []), "apt-get", "-qq"]
        for step in ["update"], ["install", "--yes", "--no-install-recommends", *missing]:
            subprocess.run([*apt, *step], stdout=sys.stderr, check=True)


def main() -> int:
    # This file keeps to old syntax, so that the Python that comes with macOS gets this far.
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"gazeserver needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    command, options = sys.argv[1:2], sys.argv[2:]
    if command == ["demo"]:
        install_debian_packages(FOR_A_WINDOW if os.environ.get("DISPLAY") else [])
        install_python_packages("")
        return subprocess.call([PROGRAMS / "gazeserver", "demo", *options])
    if command == ["test"]:
        install_debian_packages(FOR_A_WINDOW + FOR_TESTS)
        install_python_packages(TEST_EXTRAS)
        pytest = [PROGRAMS / "python", "-m", "pytest", "-n", "2", "--dist", "loadfile"]
        return subprocess.call([*pytest, *options], cwd=ROOT)
    print(__doc__, file=sys.stderr)
    return 2


if __name__ == "__main__":
    try:
        sys.exit(main())
    except subprocess.CalledProcessError as error:
        sys.exit(f"Set-up failed; the lines above say why. It ran: {' '.join(map(str, error.cmd))}")
    except KeyboardInterrupt:
        sys.exit(1)
