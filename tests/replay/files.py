"""Small recordings made up for tests. Each column has its own range, so a shift shows."""

import numpy as np

from replay.recording import open_recording
from replay.summary import summarize


def gaze(count):
    index = np.arange(count)
    return 100 + index % 300 + 0.5, 500 + index % 200 + 0.3, 1000.0 + index % 50


def asc_block(start_ms, count, rate_hz=1000, eyes="RIGHT", tail="\t...", end=True):
    lines = [
        f"MSG\t{start_ms - 1} GAZE_COORDS 0.00 0.00 1023.00 767.00",
        f"START\t{start_ms} \t{eyes}\tSAMPLES\tEVENTS",
        "PRESCALER\t1",
        f"SAMPLES\tGAZE\t{eyes}\tRATE\t{rate_hz:.2f}\tTRACKING\tCR\tFILTER\t2",
    ]
    for index, (x, y, pupil) in enumerate(zip(*gaze(count), strict=True)):
        eye = f"\t{x:7.1f}\t{y:7.1f}\t{pupil:7.1f}"
        lines.append(f"{start_ms + index * 1000 // rate_hz}{eye * len(eyes.split())}{tail}")
    if end:
        lines.append(f"END\t{start_ms + count * 1000 // rate_hz} \tSAMPLES\tEVENTS")
    return "\n".join(lines) + "\n"


def table(count, header="time_ms,x,y", row="{t},{x},{y}", step_ms=2):
    rows = zip(range(5000, 5000 + count * step_ms, step_ms), *gaze(count), strict=True)
    lines = [row.format(t=t, x=x, y=y, p=p, s=t / 1000) for t, x, y, p in rows]
    return "\n".join([header, *lines] if header else lines) + "\n"


def write(folder, content, name="gaze.txt"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def summary_of(path):
    return summarize(open_recording(path))
