"""The real process in a real window, its pixels read back from the X server."""

import ctypes
import math
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image

from protocol.clock import MS, now_ns
from protocol.display import (
    Beep,
    Close,
    Failed,
    Flip,
    Focus,
    Gaze,
    Key,
    MeasureWords,
    Pointer,
    Prepare,
    Scene,
    Show,
    Step,
    Words,
)
from protocol.geometry import Ellipse, Rect
from protocol.marks import Dots, Figure, Layer, Lettering, Picture, Pixels
from renderer.sprites import WHITE, rasterize
from renderer.stage import refresh_ns
from renderer.text import measure_words
from tests.renderer.harness import Renderer, changed_when_due

LEFT, RIGHT = Figure(Rect(10, 10, 30, 30), WHITE), Figure(Rect(40, 10, 60, 30), WHITE)


@pytest.fixture
def window(xvfb):
    with Renderer() as renderer:
        yield renderer


def patches_on(renderer):
    row = renderer.pixels((64, 32))[20, :, 0]
    return tuple(i for i, x in enumerate((20, 50)) if row[x])


def show(renderer, seq, *state):
    renderer.send(Show(renderer.scenes, seq, *state))
    return renderer.next(Flip, lambda flip: (flip.scene, flip.seq) == (renderer.scenes, seq))


def center_of_light(pixels):
    ys, xs = np.indices(pixels.shape[:2]) + 0.5
    return tuple(np.average(each, weights=pixels[..., 0]) for each in (xs, ys))


def xdotool(*words):
    return subprocess.run(["xdotool", *map(str, words)], check=True, capture_output=True).stdout


def open_x11():
    x11 = ctypes.CDLL("libX11.so.6")
    x11.XOpenDisplay.restype = ctypes.c_void_p
    return x11, ctypes.c_void_p(x11.XOpenDisplay(None))


def test_every_mark_reaches_the_screen_pixel_for_pixel(xvfb, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (33, 64, 3), np.uint8)
    Image.fromarray(noise).save(tmp_path / "noise.png")
    masks = (
        Dots(((20.3, 200.6), (300, 470), (639, 0)), 9, WHITE),
        Figure(Ellipse(400, 300, 90, 40), WHITE, 1.5),
        Lettering("Text שלום 文字", (320, 100), 30, WHITE, 500),
    )
    expected = np.zeros((680, 840))
    for left, top, pixels, *_ in (rasterize(mark, (640, 480), 1.0, ".") for mark in masks):
        expected[100 + top :, 100 + left :][: len(pixels), : pixels.shape[1]] += pixels
    expected = np.round(expected + (255 - expected) * 30 / 255)[100:580, 100:740, None].repeat(3, 2)
    expected[300:333, 100:164] = expected[350:383, 100:164] = noise
    expected[10:30, 40:60] = (200, 100, 1)
    with Renderer(background=(30, 30, 30), folder=str(tmp_path)) as renderer:
        images = (
            Picture("noise.png", Rect(100, 300, 164, 333)),
            Pixels(64, 33, noise.tobytes(), Rect(100, 350, 164, 383)),
            Figure(RIGHT.shape, (200, 100, 1)),
        )
        renderer.send(Prepare(images))
        renderer.open(Layer(masks), Layer(images))
        shown = renderer.pixels()
    assert np.abs(shown - expected).max() <= 1
    assert (shown[300:, :200] == expected[300:, :200]).all()


def test_repainting_what_changed_gives_the_pixels_of_a_fresh_draw(window):
    random = np.random.default_rng(1)
    layers = [
        Layer(
            (Figure(Ellipse(*random.uniform(0, 500, 2), 90, 70), (20 * i, 200, 99), i % 2 * 9),),
            ruled=True,
            follows_gaze=i == 3,
            aperture=Ellipse(0, 0, 200, 150) if i in (5, 8) else None,
        )
        for i in range(12)
    ]
    window.send(Gaze(1, 0, 0))
    for _ in range(3):
        window.open(*layers)
        for seq in range(1, 7):
            visible = tuple(np.flatnonzero(random.random(12) < 0.7).tolist())
            offsets = tuple((i, *random.uniform(-90, 90, 2)) for i in (1, 2) if seq % (i + 1))
            window.send(Gaze(seq, *random.uniform(0, 400, 2)))
            show(window, seq, visible, offsets)
        repainted = window.pixels()
        window.open(*layers)
        show(window, 1, visible, offsets)
        assert repainted.any() and (window.pixels() == repainted).all()


@pytest.mark.parametrize("immediate", [False, True])
def test_the_screen_shows_the_reported_patch_and_never_both(xvfb, immediate):
    with Renderer(immediate=immediate) as renderer:
        renderer.open(Layer((LEFT,), ruled=True), Layer((RIGHT,), ruled=True))
        seen = set()
        for seq in range(1, 21):
            sent_ns = now_ns()
            renderer.send(Show(1, seq, (seq % 2,)))
            flip = renderer.next(
                Flip, lambda flip, seq=seq: flip.seq == seq, lambda: seen.add(patches_on(renderer))
            )
            assert patches_on(renderer) == flip.visible == (seq % 2,)
            assert sent_ns < flip.received_ns < flip.flip_ns < now_ns()
        assert (0, 1) not in seen


def test_750_then_2250_ms_is_45_then_135_frames_though_refreshes_are_missed(window):
    schedule = (Step(45, (0,)), Step(135, (1,)))
    first = window.open(Layer((LEFT,), timed=True), Layer((RIGHT,), timed=True), schedule=schedule)
    window.process.send_signal(signal.SIGSTOP)
    time.sleep(0.1)
    window.process.send_signal(signal.SIGCONT)
    looks = []
    closing = window.next(
        Flip,
        lambda flip: flip.closed,
        lambda: looks.append((now_ns(), patches_on(window), now_ns())),
    )
    second = next(flip for flip in window.flips() if flip.step == 1)
    assert changed_when_due(window.flips(), second, first.frame + 45)
    assert changed_when_due(window.flips(), closing, first.frame + 180)
    assert sum(flip.missed for flip in window.flips()) >= 4
    assert all(flip.flip_ns == refresh_ns(flip.frame, 60) for flip in window.flips())
    # With no vertical sync, pixels change at the swap, during the refresh before the reported one.
    for start_ns, patches, end_ns in looks:
        if end_ns < refresh_ns(first.frame + 44, 60):
            assert patches == (0,)
        elif end_ns < refresh_ns(first.frame + 179, 60):
            assert patches == (1,) or (patches == (0,) and start_ns < second.flip_ns)
    assert {(0,), (1,)} <= {patches for _, patches, _ in looks}
    assert patches_on(window) == ()


def test_silence_blanks_what_gaze_rules_show(window):
    window.open(Layer((LEFT,)), Layer((RIGHT,), ruled=True), visible=(1,), guarded=True)
    window.next(Flip, lambda flip: flip.blanked)
    assert patches_on(window) == (0,)
    window.next(Flip, lambda flip: not flip.blanked, lambda: window.send(Gaze(1, 0, 0)))
    assert window.flips()[-1].visible == (0, 1)


def test_layers_are_placed_on_gaze_and_by_their_velocity(window):
    disc = Ellipse(0, 0, 20, 20)
    for layer in (
        Layer((Figure(disc, WHITE),), follows_gaze=True),
        Layer((Figure(Rect(0, 0, 640, 480), WHITE),), aperture=disc),
    ):
        window.open(layer)
        for gaze in Gaze(now_ns(), 100, 100), Gaze(now_ns() + 1, 400.25, 300.5):
            window.send(gaze)
            window.next(Flip, lambda flip, gaze=gaze: flip.gaze_ns == gaze.sample_ns)
            pixels = window.pixels()
            assert center_of_light(pixels) == pytest.approx((gaze.x_px, gaze.y_px), abs=0.03)
            assert pixels[..., 0].sum() / 255 == pytest.approx(math.pi * 400, rel=0.005)

    first = window.open(Layer((LEFT,), velocity_px_per_s=(60, 30)))
    before = window.next(Flip)
    x_px, y_px = center_of_light(window.pixels())
    # A frame that lands late shows the place at the refresh that it was drawn for.
    earliest_frame, latest_frame = before.frame - before.missed, now_ns() * 60 / 1e9 + 1
    assert earliest_frame - 0.03 <= first.frame + x_px - 20 <= latest_frame
    assert y_px - 20 == pytest.approx((x_px - 20) / 2, abs=0.03)


def test_a_flood_of_camera_images_ends_on_the_newest(window):
    for number in range(1, 41):
        image = Pixels(192, 160, bytes([number]) * (192 * 160 * 3), Rect(0, 0, 576, 480))
        window.send(Scene(-number, (Layer((image,)),)))
    window.next(Flip, lambda flip: flip.scene == -40)
    assert (window.pixels()[:, :576] == 40).all()


def test_messages_wait_in_order_behind_a_scene_that_is_being_built(window):
    lettering = Lettering("some words " * 100, (320, 300), 12, WHITE, 600)
    layers = (Layer((LEFT, lettering), ruled=True), Layer((RIGHT,), stays=True))
    for message in Beep("good"), Scene(1, layers), Show(1, 1, (0,)), Close(1):
        window.send(message)
    assert window.next(Flip, lambda flip: flip.scene == 1).visible[-1] == 1
    closing = window.next(Flip, lambda flip: flip.closed)
    assert closing.seq == 1
    assert patches_on(window) == (1,)
    window.send(MeasureWords(lettering))
    assert window.next(Words) == measure_words(lettering, ".")


def test_a_full_cache_drops_nothing_that_is_on_screen(xvfb):
    code = (
        "import pyglet; pyglet.options.shadow_window = False; import renderer.textures as t;"
        "t.CACHE_BYTES = 0; from renderer.__main__ import main; main()"
    )
    with Renderer(python=("-c", code)) as renderer:
        for marks in (LEFT, RIGHT), (RIGHT, RIGHT), (RIGHT, LEFT):
            renderer.open(*(Layer((mark,), ruled=True) for mark in marks))
            renderer.send(Prepare((Dots(((5, 5),), 3, WHITE),)))
            show(renderer, 1, (0,))
            show(renderer, 2, (1,))
            assert patches_on(renderer) == ((LEFT, RIGHT).index(marks[1]),)


def test_keys_go_out_once_each_way_and_escape_closes_nothing(window):
    start_ns = now_ns()
    xdotool("key", "Escape", "Return", "1", "ctrl+a", "keydown", "Left", "sleep", 0.8)
    xdotool("keyup", "Left")
    window.next(Key, lambda key: key.name == "left" and not key.down)
    keys = [each for each in window.heard if type(each) is Key]
    downs = [key for key in keys if key.down]
    assert [key.name for key in downs] == ["escape", "return", "1", "lctrl", "a", "left"]
    assert sorted(key.name for key in keys if not key.down) == sorted(key.name for key in downs)
    assert downs[4].modifiers == ("ctrl",)
    assert start_ns < keys[0].time_ns < keys[-1].time_ns - 800 * MS
    assert window.open().scene == 1


def test_a_full_screen_has_the_scene_in_its_middle_and_reports_the_pointer(xvfb):
    with Renderer(fullscreen=True, cursor=True, background=(0, 9, 0)) as renderer:
        assert (renderer.ready.width_px, renderer.ready.height_px) == (1920, 1080)
        renderer.open(Layer((LEFT,)))
        pixels = renderer.pixels((1920, 1080))
        assert center_of_light(pixels) == (640 + 20, 300 + 20)
        assert pixels[..., 1].min() == 9
        xdotool("mousemove", 660, 330)
        renderer.next(Pointer, lambda pointer: pointer.position_px == (20, 30))
        xdotool("mousemove", 5, 5)
        renderer.next(Pointer, lambda pointer: math.isnan(pointer.position_px[0]))


def test_a_desktop_scaled_to_200_percent_still_gets_its_own_pixels(xvfb):
    x11, display = open_x11()
    root, resource_manager, string = map(ctypes.c_ulong, (x11.XDefaultRootWindow(display), 23, 31))
    x11.XChangeProperty(display, root, resource_manager, string, 8, 0, b"Xft.dpi:\t192\n", 13)
    x11.XCloseDisplay(display)
    with Renderer() as renderer:
        renderer.open(Layer((RIGHT,)))
        assert (renderer.ready.width_px, center_of_light(renderer.pixels())) == (640, (50, 20))


def test_lost_focus_and_the_close_button_are_reported(window):
    own = int(xdotool("search", "--name", "gazeserver"))
    with Renderer():
        window.next(Focus, lambda focus: not focus.held)
    x11, display = open_x11()
    kind, delete = (x11.XInternAtom(display, n, 0) for n in (b"WM_PROTOCOLS", b"WM_DELETE_WINDOW"))
    client_message = (ctypes.c_long * 24)(33, 0, 0, 0, own, kind, 32, delete)
    x11.XSendEvent(display, ctypes.c_ulong(own), 0, ctypes.c_long(0), client_message)
    x11.XCloseDisplay(display)
    assert window.next(Failed) == Failed("The window was closed.")


def test_dismissal_ends_a_stuck_renderer_and_its_window(xvfb):
    code = (
        "import time, renderer.loop as l; l._Frames.present_on = lambda *_: time.sleep(999);"
        "from renderer.__main__ import main; main()"
    )
    with Renderer(python=("-c", code)) as renderer:
        assert xdotool("search", "--name", "gazeserver")
    assert renderer.process.returncode == 0
    with pytest.raises(subprocess.CalledProcessError):
        xdotool("search", "--name", "gazeserver")


@pytest.mark.parametrize(
    ("setup", "environment", "reason", "status"),
    [
        ({"screen": 1}, {}, "no screen 1. Choose from: 0 (1920x1080)", 2),
        ({"width_px": 2560}, {}, "1920x1080 pixels, too few for 2560x480", 2),
        ({}, {"DISPLAY": ""}, "No display can be opened", 1),
        ({}, {"MESA_GL_VERSION_OVERRIDE": "2.1"}, "No OpenGL 3.3 window", 1),
    ],
)
def test_a_display_that_cannot_open_says_why(xvfb, monkeypatch, setup, environment, reason, status):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with Renderer(**setup) as renderer:
        assert reason in renderer.ready.reason
        assert renderer.ready.exit_status == status


def test_an_image_written_anew_under_the_same_name_is_read_anew(xvfb, tmp_path):
    with Renderer(folder=str(tmp_path)) as renderer:
        for level in 50, 200:
            Image.new("L", (9, 9), level).save(tmp_path / "noise.png")
            renderer.open(Layer((Picture("noise.png", Rect(0, 0, 9, 9)),)))
            assert renderer.pixels()[4, 4, 0] == level


def test_a_missing_image_is_named(window):
    window.send(Prepare((Picture("gone.png", Rect(0, 0, 9, 9)),)))
    failed = window.next(Failed)
    assert "gone.png cannot be read" in failed.reason and failed.exit_status == 2


def test_the_virtual_display_counts_frames_without_pyglet():
    code = "import sys; sys.modules['pyglet'] = None; from renderer.__main__ import main; main()"
    with Renderer("virtual", python=("-c", code), refresh_hz=144) as renderer:
        assert (renderer.ready.paced, renderer.ready.frame_hz) == (True, 144)
        first = renderer.open(schedule=(Step(20),))
        closing = renderer.next(Flip, lambda flip: flip.closed)
        assert changed_when_due(renderer.flips(), closing, first.frame + 20)


def test_a_scaled_copy_with_an_overlay_can_be_drawn_in_another_program(xvfb):
    code = """
from PIL import ImageGrab
from protocol.display import Scene, Setup
from protocol.geometry import Rect
from protocol.marks import Figure, Layer
from renderer.stage import View
from renderer.window_display import WindowDisplay

display = WindowDisplay(Setup("window", 100, 100), lambda _: None, scale=0.5)
view = View(Scene(1, (Layer((Figure(Rect(20, 20, 40, 40), (9, 9, 9)),)),)), (0,))
for overlay in [Figure(Rect(60, 60, 80, 80), (9, 9, 9))], []:
    display.draw(view)
    display.overlay(overlay)
    display.swap()
    print(ImageGrab.grab((0, 0, 100, 100)).getbbox())
"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.splitlines() == ["(10, 10, 40, 40)", "(10, 10, 20, 20)"]
