"""Two gratings in a PsychoPy window, each drawn only while gaze is on it.

gazeserver serve --gaze mouse --participant pilot --out sessions/pilot
python psychopy_reveal.py       # in PsychoPy's environment; see docs/clients.md
"""

import argparse
import random

from psychopy import core, event, visual

from gazeserver.client import Client, Rule

parser = argparse.ArgumentParser()
parser.add_argument("--port", type=int, default=24730)
parser.add_argument("--trials", type=int, default=4)
parser.add_argument("--fullscreen", action="store_true")
options = parser.parse_args()

# With `centered`, positions are PsychoPy's "pix" units.
with Client(port=options.port, centered=True, planned_trials=options.trials) as server:
    server.calibrate()  # Before PsychoPy's window opens: the server draws its own for this.
    win = visual.Window(server.size_px, fullscr=options.fullscreen, units="pix", checkTiming=False)
    server.check_size(win.size)
    mouse = event.Mouse(win=win)

    def flip(shown=()):
        win.flip()
        server.flipped(shown)
        server.point(mouse.getPos())  # Only `--gaze mouse` uses it.

    radius_px, apart_px = server.screen.size_px(5), server.screen.size_px(13)
    places = {"left": (-apart_px, 0), "right": (apart_px, 0)}
    cross = visual.TextStim(win, "+", height=40, autoLog=False)
    rings = [
        visual.Circle(win, radius_px, pos=at, fillColor=None, lineColor="white")
        for at in places.values()
    ]
    gratings = {
        name: visual.GratingStim(win, mask="gauss", size=2 * radius_px, sf=0.04, pos=at)
        for name, at in places.items()
    }
    for stimulus in cross, *rings, *gratings.values():
        stimulus.draw()  # A first draw is slow, so it is done unseen.
    win.clearBuffer()

    while server.finished_trials < options.trials:
        tilts = random.Random(server.seed + server.finished_trials)
        for grating in gratings.values():
            grating.ori = tilts.choice([-45, 45])
        server.start_trial()

        center = {"cross": server.circle((0, 0), server.screen.size_px(2))}
        server.start_phase("fixation", center, [Rule("cross", dwell_ms=300)], task="fixate")
        while not server.active():
            cross.draw()
            flip(["cross"])
        win.flip()
        server.end_phase()

        aois = {name: server.circle(at, radius_px) for name, at in places.items()}
        server.start_phase("sampling", aois, [Rule(name) for name in aois])
        server.mark("sampling", code=1)
        timer = core.CountdownTimer(3)
        while timer.getTime() > 0:
            for ring in rings:
                ring.draw()
            looked_at = server.active()
            for name in looked_at:
                gratings[name].draw()
            flip(looked_at)
        win.flip()
        ledger = server.end_phase()

        server.end_trial(
            tilt_left=gratings["left"].ori,
            tilt_right=gratings["right"].ori,
            seen_left_ms=ledger["left"].seen_ms,
            seen_right_ms=ledger["right"].seen_ms,
        )
        if event.getKeys(["escape"]):
            server.close("Stopped by Esc.")
            break
    win.close()
