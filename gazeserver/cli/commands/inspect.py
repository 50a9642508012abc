"""`gazeserver inspect`: what a recording holds."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gazeserver.cli.output import json_option, print_json
from gazeserver.cli.recording_options import recording_options

if TYPE_CHECKING:
    from replay.options import ReadOptions

_EYES = {"L": "left", "R": "right", "LR": "both"}
_BLOCKS_SHOWN = 30


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--messages", is_flag=True, help="List every message with its time.")
@click.option(
    "--all-blocks", is_flag=True, help=f"List every block, not the first {_BLOCKS_SHOWN}."
)
@recording_options
@json_option
def command(
    file: Path, messages: bool, all_blocks: bool, read_options: "ReadOptions", as_json: bool
) -> None:
    """Summarise a recording: blocks, rate, eyes, loss and messages.

    FILE is an EyeLink ASC or EDF file, a BIDS _physio.tsv.gz file or its folder, a table with
    time, x and y, or a session folder.
    """
    from gazeserver.app.playback.recordings import open_recording
    from gazeserver.cli.progress import progress_bars
    from replay.summary import summarize

    recording = open_recording(file, read_options)
    with progress_bars() as advance:
        summary = summarize(recording, messages, lambda done: advance("Percent read", done, 100))
    if as_json:
        print_json(summary)
        return
    lines = [*_facts(summary), "", *_blocks(summary["block_list"], all_blocks)]
    if messages:
        lines += ["", *(f"{m['time_ms']:12.1f}  {m['text']}" for m in summary["message_list"])]
    if summary["notes"]:
        lines += ["", *(f"Note: {note}" for note in summary["notes"])]
    # A message may hold any bytes, and some would steer the terminal.
    click.echo("\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines))


def _facts(summary: dict[str, Any]) -> Iterator[str]:
    def counted(counts: dict[str, int]) -> str:
        return ", ".join(f"{count:,} {name}" for name, count in list(counts.items())[:6])

    screen_px, kinds = summary["screen_px"], counted(summary["message_kinds"])
    facts = {
        "File": f"{summary['file']} ({summary['format']})",
        "Samples": f"{summary['samples']:,} ({summary['recorded_ms'] / 1000:,.1f} s)",
        "Missing": f"{summary['missing']:,} ({summary['missing'] / summary['samples']:.2%})",
        "Blocks": f"{summary['blocks']:,}",
        "Gaps": summary["gaps"]
        and f"{summary['gaps']:,} inside blocks ({summary['gap_ms']:,.1f} ms without rows)",
        "Rate": " and ".join(f"{rate_hz:g}" for rate_hz in summary["rates_hz"]) + " Hz",
        "Eyes": _EYES.get(summary["eyes"], "not named"),
        "Screen": "{}x{} px".format(*screen_px) if screen_px else "unknown; replay needs --screen",
        "Messages": f"{summary['messages']:,}" + (f" (commonest: {kinds})" if kinds else ""),
        "Events": counted(summary["events"]),
    }
    return (f"{name:10}{fact}" for name, fact in facts.items() if fact)


def _blocks(blocks: list[dict[str, Any]], show_all: bool) -> Iterator[str]:
    row = "{:>5}  {:>13}  {:>9}  {:>11}  {:>8}  {:>7}  {:5}  {}".format
    label = "label" if any(block["label"] for block in blocks) else ""
    yield row("block", "start (ms)", "span (s)", "samples", "missing", "Hz", "eyes", label).rstrip()
    for block in blocks[: None if show_all else _BLOCKS_SHOWN]:
        cells = ["", "", "0", "", ""]
        if samples := block["samples"]:
            cells = [
                f"{block['first_ms']:.1f}",
                f"{(block['last_ms'] - block['first_ms']) / 1000 + 1 / block['rate_hz']:.3f}",
                f"{samples:,}",
                f"{block['missing'] / samples:.1%}",
                f"{block['rate_hz']:g}",
            ]
        yield row(block["block"], *cells, _EYES.get(block["eyes"], ""), block["label"]).rstrip()
    if not show_all and len(blocks) > _BLOCKS_SHOWN:
        yield f"and {len(blocks) - _BLOCKS_SHOWN:,} more; --all-blocks lists them"
