"""What the manual tells its reader to type."""

import re
from pathlib import Path

import click

from gazeserver.cli.main import gazeserver as command_line

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXT = "\n".join(page.read_text("utf-8") for page in PAGES)
LIVE = "serve", "monitor", "render", "check", "fetch", "bench"  # These have no virtual time.


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def commands_in(code):
    """Without `gazeserver`, a closing & or a comment."""
    return re.findall(r"^gazeserver (.*?)[ &]*(?:#.*)?$", code, re.M)


def is_whole(line):
    """Prose also names commands, and leaves their arguments out."""
    name, *words = line.split()
    try:
        command_line.commands[name].make_context(name, words)
    except click.MissingParameter:
        return False
    return True


def commands_in_prose():
    lines = {" ".join(line.split()) for line in re.findall(r"`gazeserver ([a-z][^`…]*)`", TEXT)}
    return sorted(filter(is_whole, lines))
