from pathlib import Path

import click

from gazeserver.cli.output import json_option, print_json
from protocol.errors import SessionError


@click.command()
@click.argument("session", type=click.Path(path_type=Path))
@click.option("--paradigm", metavar="FILE", help="Your own paradigm. A built-in needs no naming.")
@click.option("--segment", type=click.IntRange(1), help="Only this part of a resumed session.")
@json_option
def command(session: Path, paradigm: str | None, segment: int | None, as_json: bool) -> None:
    """Check that today's code decides as a session did.

    The session's inputs go through the engine again. The first difference is shown.
    """
    from dataclasses import asdict

    from gazeserver.app.sessions.verifying import verify
    from gazeserver.cli.progress import working

    with working("Verifying", "trials") as advance:
        verdicts = verify(session, paradigm, segment, advance)
    differing = [each for each in verdicts if each.difference]
    if as_json:
        segments = [asdict(each) for each in verdicts]
        first = next(filter(None, (each["difference"] for each in segments)), None)
        print_json({"same": not differing, "difference": first, "segments": segments})
    else:
        click.echo("\n".join(each.describe() for each in verdicts))
    if differing:
        mended = differing[0].edited_files and len(differing) < len(verdicts)
        advice = " To check each segment against the file that it ran, use --segment."
        raise SessionError(f"Today's code decides otherwise than {session}.{advice * bool(mended)}")
