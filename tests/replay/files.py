"""Small recordings made up for tests. Each column has its own range, so a shift shows."""

import struct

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


EDF_START = (
    b"SR_RESEARCH_1000FILE\nDATE: Fri Jan  1 09:00:00 2021\n"
    b"TYPE: EDF_FILE BINARY EVENT SAMPLE TAGGED\nVERSION: EYELINK II 1\nSOURCE: EYELINK CL\n"
    b"EYELINK II CL v5.15 Jan 24 2018\nENDP:\n"
)
EDF_END = b"\0\0"


def edf_message(time_ms, text):
    return struct.pack(f">3sIcH{len(text) + 2}s", b"\x18\0!", time_ms, b"^", len(text) + 1, text)


def edf_block(start_ms, count, messages=()):
    """The right eye at 1000 Hz, in records that SR Research's library takes for a tracker's.

    `messages` pairs a sample's index with the text that stands before it.
    """
    rows = np.zeros(count, [("tag", ">u2"), ("time", ">u4"), ("values", ">u2", 12)])
    rows["tag"], rows["time"] = 0x7FE1, start_ms + np.arange(count)
    rows["values"][:, [4, 5, 8]] = np.rint(np.column_stack(gaze(count)) * (10, 10, 1))
    rows["values"][:, 6:8] = 450
    start, end = f"{start_ms:08x}", f"{start_ms + count:08x}"
    settings = "30000a 51000a 4b01210000 560001 930001"
    parts = [
        edf_message(start_ms - 1, b"GAZE_COORDS 0.00 0.00 1023.00 767.00"),
        bytes.fromhex(f"0f00 21{start} 4103e80000 720001 {settings} b47fe0 00"),
        bytes.fromhex(f"11c0 21{start} 4103e80000 55b660 {settings} b4f6c0 00 41c0 21{start} 00"),
    ]
    at = 0
    for index, text in sorted(messages):
        parts += rows[at:index].tobytes(), edf_message(start_ms + index, text.encode())
        at = index
    closing = bytes.fromhex(f"42c0 41{end} 00 12c0 41{end} 00 1000 41{end} 00")
    return b"".join([*parts, rows[at:].tobytes(), closing])
