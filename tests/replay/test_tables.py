"""Gaze tables, BIDS files and AOI files as people save them."""

import gzip
import json

import numpy as np
import pytest

from gazeserver import read_recording
from protocol.errors import InputError
from protocol.geometry import Aoi, Ellipse, Polygon, Rect
from protocol.tables import read_table
from replay.aoi_files import read_aois
from tests.replay.files import gaze, table, write

CLEAN = table(60)
AOIS = "name,left,top,right,bottom\nface,10.5,20,300,400\nhouse,600,20,1024,768\n"
SAVINGS = {
    "clean": lambda text: text,
    "semicolons, decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs, decimal commas": lambda text: text.replace(",", "\t").replace(".", ","),
    "aligned": lambda text: text.replace(",", "   "),
    "padded": lambda text: text.replace(",", " , "),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "title": lambda text: "Study 3, day 1\n\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n,,\n\n"),
    "empty columns": lambda text: text.replace("\n", ",,\n"),
    "upper-case header": lambda text: text.replace(text[:10], text[:10].upper()),
    "R's write.table": lambda text: "".join(
        " ".join([f'"{n}"'] * (n > 0) + [f'"{c}"' if c[0] > "9" else c for c in line.split(",")])
        + "\n"
        for n, line in enumerate(text.splitlines())
    ),
    "quoted decimal commas": lambda text: "".join(
        ",".join(f'"{cell.replace(".", ",")}"' for cell in line.split(",")) + "\n"
        for line in text.splitlines()
    ),
}


def assert_clean_gaze(read):
    np.testing.assert_array_equal(read.time_ms, 5000 + 2 * np.arange(60))
    np.testing.assert_allclose([read.x_px, read.y_px], gaze(60)[:2], rtol=1e-12)
    assert read.rate_hz == 500


@pytest.mark.parametrize("saving", SAVINGS)
def test_the_way_of_saving_makes_no_difference(tmp_path, saving):
    assert_clean_gaze(read_recording(write(tmp_path, SAVINGS[saving](CLEAN))))
    assert read_aois(write(tmp_path, SAVINGS[saving](AOIS)), (1024, 768)) == (
        Aoi("face", Rect(10.5, 20, 300, 400)),
        Aoi("house", Rect(600, 20, 1024, 768)),
    )


@pytest.mark.parametrize(
    ("header", "row", "options"),
    [
        ("Gaze point Y,Recording timestamp [ms],Gaze point X", "{y},{t},{x}", {}),
        (
            "TIMESTAMP\tLEFT_GAZE_X\tLEFT_GAZE_Y\tRIGHT_GAZE_X\tRIGHT_GAZE_Y",
            "{t}\t.\t.\t{x}\t{y}",
            {},
        ),
        ("Time (s),xpos,ypos,target_x,note", '{s},{x},{y},3,"a, b"', {}),
        ("# time x y", "{t:.18e} {x:.18e} {y:.18e}", {}),
        ('"","block","time","xp","yp","ps"', '"1",1,{t},{x},{y},{p}', {}),
        ("timestamps,x,y", "{t}000,{x},{y}", {}),
        ("time [µs];L POR X [px];L POR Y [px]", "{t}000;{x};{y}", {}),
        ("time_ms,x,y", '"{t:,}",{x},{y}', {}),
        ("", "{t} {x} {y} 1", {}),
        ("trial\ttime\tx\ty\tevent", "1\t{t}\t{x}\t{y}\tFIX", {}),
        ("time,x,gaze_x,left_x,left_y", "{t},1,2,{x},{y}", {}),
        ("Time of day\tEye X mm\tEye Y mm\tt\tx\ty", "9\t1\t2\t{t}\t{x}\t{y}", {}),
        ("a,b,c", "{y},{x},{t}", {"columns": {"time": "C", "x": "b", "y": 1}}),
        ("", "9,{t},{x},{y}", {"columns": {"time": 2, "x": 3, "y": 4}}),
    ],
)
def test_columns_are_found_by_name_or_option(tmp_path, header, row, options):
    assert_clean_gaze(read_recording(write(tmp_path, table(60, header, row)), **options))


@pytest.mark.parametrize(
    "lost",
    [",,1", "NaN,nan,1", "n/a,NA,1", "0,0,1", "-1,-1,1", "5,6,0", "5,6,FALSE", "777,777,1"],
)
def test_marks_of_lost_gaze_never_become_positions(tmp_path, lost):
    content = table(60, "time,x,y,valid", "{t},{x},{y},1").replace("110.5,510.3,1", lost)
    read = read_recording(write(tmp_path, content), lost_value=777)
    assert np.flatnonzero(np.isnan(read.x_px) & np.isnan(read.y_px)).tolist() == [10]


@pytest.mark.parametrize(
    ("usual", "odd", "lost"),
    [
        ("0", "4", [10]),
        ("0.0", "4.0", [10]),
        ("0.0", "0.0", []),
        ("0", "3", [10]),
        ("0", "2", [10]),
        ("1", "0", [10]),
        ("Valid", "Invalid", [10]),
    ],
)
def test_validity_is_a_flag_or_one_of_tobiis_codes(tmp_path, usual, odd, lost):
    content = table(60, "time,x,y,validity", "{t},{x},{y}," + usual)
    read = read_recording(write(tmp_path, content.replace(f",510.3,{usual}", f",510.3,{odd}")))
    assert np.flatnonzero(np.isnan(read.x_px)).tolist() == lost


@pytest.mark.parametrize(("lost", "valid"), [("0", "1"), ("Invalid", "Valid"), ("4", "0")])
def test_a_long_loss_at_the_start_does_not_turn_validity_round(tmp_path, lost, valid):
    rows = [f"{n},,,{lost}\n" for n in range(3000)]
    rows += [f"{n},5,6,{lost if n == 3005 else valid}\n" for n in range(3000, 3010)]
    read = read_recording(write(tmp_path, "time_ms,x,y,validity\n" + "".join(rows)))
    assert np.flatnonzero(np.isnan(read.x_px)).tolist() == [*range(3000), 3005]


def test_the_rows_of_keys_and_mouse_in_a_tobii_export_are_no_samples(tmp_path):
    content = table(60, "time,event,x,y,validity", "{t},,{x},{y},Valid")
    assert_clean_gaze(
        read_recording(write(tmp_path, content.replace("5020,", "5019,Key,,,\n5020,")))
    )


def test_one_position_is_lost_where_both_eyes_are_invalid(tmp_path):
    content = table(60, "time,x,y,validity_left,validity_right", "{t},{x},{y},0,0")
    for y_px, codes in (510.3, "4,0"), (511.3, "0,4"), (512.3, "4,4"):
        content = content.replace(f"{y_px},0,0", f"{y_px},{codes}")
    read = read_recording(write(tmp_path, content.replace("5040,", "5039,,,,\n5040,")))
    assert (len(read), np.flatnonzero(np.isnan(read.x_px)).tolist()) == (60, [12])


def test_the_message_rows_of_an_smi_export_are_messages(tmp_path):
    content = "## Sample Rate:\t500\n" + table(
        60, "Time\tType\tTrial\tL POR X [px]\tL POR Y [px]", "{t}000\tSMP\t1\t{x}\t{y}"
    )
    path = write(tmp_path, content.replace("5020000", "5019000\tMSG\t1\t# Message: a.bmp\n5020000"))
    assert_clean_gaze(read := read_recording(path))
    assert read.messages == [(5019, "a.bmp")]
    assert read_recording(path, from_message="a.bmp").time_ms[0] == 5020


def test_a_line_break_in_the_first_rows_note_costs_no_sample(tmp_path):
    content = table(60, "time,x,y,note", "{t},{x},{y},a").replace(",a\n", ',"a\nb"\n', 1)
    with pytest.warns(UserWarning, match="line 3"):
        assert_clean_gaze(read_recording(write(tmp_path, content)))


def test_a_spreadsheets_error_is_reported_and_a_comment_is_not(tmp_path):
    content = CLEAN.replace("5020,", "#VALUE!,").replace("5040,", "# a break\n5040,")
    with pytest.warns(UserWarning, match=r"dropped \(line 12\)"):
        assert len(read_recording(write(tmp_path, content))) == 59


@pytest.mark.parametrize(
    "names",
    [
        ("GazePointX", "GazePointY"),
        ("Gaze point X [DACS px]", "Gaze point Y [DACS px]"),
        ("gaze x [px]", "gaze y [px]"),
        ("Point of Regard Left X [px]", "Point of Regard Left Y [px]"),
    ],
)
def test_trackers_own_names_are_known(tmp_path, names):
    assert_clean_gaze(read_recording(write(tmp_path, table(60, ",".join(["time", *names])))))


@pytest.mark.parametrize(
    "names", ["x,y,pupil_right", "left_x,left_y,pupil", "left_x,left_y,Pupil diameter left [mm]"]
)
def test_the_only_pupil_belongs_to_the_only_position(tmp_path, names):
    read = read_recording(write(tmp_path, table(60, f"time,{names}", "{t},{x},{y},{p}")))
    np.testing.assert_array_equal(read.pupil, gaze(60)[2])


@pytest.mark.parametrize("mark", [-999, -9999, 9999, 99999])
def test_the_usual_numbers_for_a_loss_need_no_option(tmp_path, mark):
    read = read_recording(write(tmp_path, CLEAN + f"5120,{mark},{mark}\n5122,{mark},300\n"))
    np.testing.assert_array_equal(read.x_px[-2:], [np.nan, mark])


def test_gazepoints_flag_goes_with_the_position_that_is_named(tmp_path):
    rows = "".join(f"{n / 60},0.5,0.5,0,0.25,0.5,{int(n != 7)}\n" for n in range(60))
    path = write(tmp_path, "TIME,FPOGX,FPOGY,FPOGV,BPOGX,BPOGY,BPOGV\n" + rows)
    options = {"coordinates": "fraction", "screen_px": (800, 600)}
    read = read_recording(path, {"x": "BPOGX", "y": "BPOGY"}, **options)
    assert np.flatnonzero(read.x_px != 200).tolist() == [7]


@pytest.mark.parametrize(
    "option",
    [{"screen_px": px} for px in ((0, 0), "1024x768", 1024, (9,))]
    + [{"blocks": (0,)}, {"blocks": 1}],
)
def test_python_is_refused_what_the_command_line_is(tmp_path, option):
    with pytest.raises(InputError, match=f"{next(iter(option))} takes"):
        read_recording(write(tmp_path, CLEAN), **option)


def test_scripted_gaze_may_rest_in_the_corner(tmp_path):
    assert read_recording(write(tmp_path, table(60, row="{t},12.5,7.5"))).x_px[0] == 12.5


def test_other_columns_tell_what_the_comma_in_a_pupil_size_is(tmp_path):
    content = table(60, "time\tx\ty\tpupil\tangle", "{t}\t{x:.0f}\t{y:.0f}\t3,125\t0,25")
    assert read_recording(write(tmp_path, content)).pupil[0] == 3.125
    with pytest.raises(InputError, match="may group thousands"):
        read_recording(write(tmp_path, content.replace("0,25", "0.25")))


def test_a_table_with_dated_message_rows_is_no_asc(tmp_path):
    content = table(60, "time\tx\ty", "{t}\t{x}\t{y}")
    path = write(tmp_path, content.replace("5020\t", "MSG\t2020-01-01\t5019\tgo\n5020\t"))
    with pytest.warns(UserWarning, match=r"dropped \(line 12\)"):
        assert_clean_gaze(read_recording(path))


def test_trials_whose_clocks_start_at_zero_are_blocks(tmp_path):
    rows = [f"{trial},{4 * n},100,200\n" for trial in ("a", "b", "c") for n in range(400)]
    named = read_recording(write(tmp_path, "trial,time,x,y\n" + "".join(rows)))
    unnamed = read_recording(write(tmp_path, "other,time,x,y\n" + "".join(rows)))
    assert named.block.tolist() == unnamed.block.tolist() == [1] * 400 + [2] * 400 + [3] * 400


@pytest.mark.parametrize("rate_hz", [30, 60, 120, 300, 600, 1200, 2000])
def test_stamps_rounded_to_milliseconds_give_the_true_rate(tmp_path, rate_hz):
    rows = "".join(f"{n * 1000 // rate_hz},100,200\n" for n in range(3000))
    read = read_recording(write(tmp_path, "time_ms,x,y\n" + rows))
    assert (read.rate_hz, len(read)) == (rate_hz, 3000)


def test_other_coordinates_are_converted_when_asked(tmp_path):
    path = write(tmp_path, table(9, row="{t},0.25,0.5"))
    read = read_recording(path, coordinates="fraction", screen_px=(800, 600))
    assert (read.x_px[0], read.y_px[0]) == (200, 300)
    read = read_recording(path, coordinates="centered", screen_px=(800, 600))
    assert (read.x_px[0], read.y_px[0]) == (400.25, 299.5)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (table(60, "time,x,y", step_ms=100), "does not tell its unit.*--time-unit"),
        ("time,x,y\n0,5,6\n1,5,6\n2,5,6\n", "does not tell its unit"),
        (table(60, row="{t},0.25,0.5"), "fractions of the screen"),
        (table(60, row="{t},-{x},-{y}"), "screen's centre"),
        (table(60, "time,x_deg,y_deg"), "among time, x_deg, y_deg.*--column"),
        (table(60, '"t" "h" "v"', '"1" {t} {x} {y}'), "among t, h, v"),
        (table(60, "time,gaze_x,x_pos,y", "{t},1,{x},{y}"), "both gaze_x and x_pos"),
        (table(60, "time,x,y,gaze_x,gaze_y", "{t},1,2,{x},{y}"), "both x and gaze_x"),
        (table(60, row="{t},12.{t},7.5"), "in degrees.*or measured from the screen's centre"),
        (table(60, row="{t},-0.{t},0.5"), "in degrees or a like unit"),
        (table(60, "time_s,x,y"), "in s, .* gives 0.5 Hz.*--time-unit"),
        (table(60, "n,x,y"), "no column of time"),
        (table(60, "Time of day\tA X\tA Y", "{t}\t{x}\t{y}"), "among Time of day, A X, A Y"),
        (table(60, "", "1,2,{t},{x},{y}"), "5 columns and no header"),
        (CLEAN.replace(".", ","), "line 2: the rows have 5 cells but the header has 3"),
        ("time,x,y\n", "no rows"),
        (table(60, row="{t},-{x},{y}"), "screen's centre"),
        (table(60, "time,Eye,x,y", "{t},L,{x},{y}\n{t},R,{x},{y}"), "take turns by Eye"),
        (table(60, "time,x,y", "12:00:{s},{x},{y}"), "rising numbers.*starts with '12:00:5.0'"),
    ],
    ids=range(19),
)
def test_an_ambiguous_table_is_asked_about(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read_recording(write(tmp_path, content))


def bids_file(folder, eye, rows, origin=("top", "left"), **sidecar):
    names = ["timestamp", "x_coordinate", "y_coordinate"]
    units = {name: {"Units": unit} for name, unit in zip(names, ["ms", "px", "px"], strict=True)}
    common = {"PhysioType": "eyetrack", "Columns": names, "RecordedEye": "cyclopean", **units}
    screen = {"ScreenResolution": [1000, 800], **({"ScreenOrigin": origin} if origin else {})}
    write(folder, "{}", "dataset_description.json")
    write(folder, json.dumps(common), "task-a_physio.json")
    write(folder, json.dumps({"StimulusPresentation": screen}), "task-a_events.json")
    stem = f"sub-1/beh/sub-1_task-a_recording-{eye}_physio"
    write(folder, json.dumps({"RecordedEye": eye, **sidecar}), f"{stem}.json")
    return write(folder, gzip.compress(rows.encode()), f"{stem}.tsv.gz")


def test_bids_eyes_are_joined_by_stamp_from_the_stated_origin(tmp_path):
    bids_file(tmp_path, "left", "0\t10\t20\n2\t10\t20\n6\t10\t20\n", ("center", "center"))
    bids_file(tmp_path, "right", "2\t30\t20\n4\t30\t20\n6\t30\t20\n8\tn/a\tn/a\n", ("center",) * 2)
    read = read_recording(tmp_path)
    np.testing.assert_array_equal(read.x_px, [510, 520, 530, 520, np.nan])
    assert read.y_px[0] == 380


@pytest.mark.parametrize(
    ("origin", "sidecar", "x_px"),
    [("Top-Left", {}, 10), (None, {}, 10), (None, {"EnvironmentCoordinates": "center"}, 510)],
)
def test_a_bids_origin_is_read_in_its_earlier_spellings(tmp_path, origin, sidecar, x_px):
    path = bids_file(tmp_path, "left", "0\t10\t20\n2\t10\t20\n", origin, **sidecar)
    assert read_recording(path).x_px[0] == x_px


def test_bids_pixels_may_be_stated_for_both_axes_at_once(tmp_path):
    arbitrary = {f"{axis}_coordinate": {"Units": "a.u."} for axis in "xy"}
    rows = "0\t10\t20\n2\t10\t20\n"
    with pytest.raises(InputError, match=r"in a\.u\., not screen pixels"):
        read_recording(path := bids_file(tmp_path, "left", rows, **arbitrary))
    assert read_recording(path, coordinates="pixels").x_px[0] == 10
    bids_file(tmp_path, "left", rows, SampleCoordinateUnits="pixel", **arbitrary)
    assert read_recording(path).x_px[0] == 10


@pytest.mark.parametrize(
    ("sidecar", "cause"),
    [
        ({"x_coordinate": {"Units": "deg"}}, "in deg, not screen pixels"),
        ({"timestamp": {}}, "--time-unit"),
        ({"Columns": ["cardiac"]}, "Columns name timestamp"),
        ({"SamplingFrequency": [1]}, "wrong kind"),
    ],
)
def test_a_bids_sidecar_that_will_not_do_names_its_cause(tmp_path, sidecar, cause):
    with pytest.raises(InputError, match=cause):
        read_recording(bids_file(tmp_path, "left", "0\t10\t20\n2\t10\t20\n", **sidecar))


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_interest_area_sets(tmp_path, line_end):
    content = (
        "# EyeLink Interest Area Set: left top right bottom label\n"
        "RECTANGLE\t1\t10\t20\t110\t70\tthe\nrectangle 2 110 20 210 70 the\n\n"
        "ELLIPSE 3 100 100 300 200 left cheek\nFREEHAND 4 5,5 50,5 30,40\n"
        "RECTANGLE 5 -20.5 700 1100 800 floor\n"
    )
    assert read_aois(write(tmp_path, content.replace("\n", line_end)), (1024, 768)) == (
        Aoi("the", Rect(10, 20, 110, 70)),
        Aoi("the (2)", Rect(110, 20, 210, 70)),
        Aoi("left cheek", Ellipse(200, 150, 100, 50)),
        Aoi("4", Polygon(((5, 5), (50, 5), (30, 40)))),
        Aoi("floor", Rect(-20.5, 700, 1100, 800)),
    )


@pytest.mark.parametrize("start", ["0", "-12"])
def test_areas_that_start_together_stand_still(tmp_path, start):
    content = f"{start} RECTANGLE\t1\t10\t20\t30\t40\ta\n{start} FREEHAND\t2\t5,5 50,5 30,40\t.\n"
    assert read_aois(write(tmp_path, "type\tid\tx\n" + content), (1024, 768)) == (
        Aoi("a", Rect(10, 20, 30, 40)),
        Aoi(".", Polygon(((5, 5), (50, 5), (30, 40)))),
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (CLEAN, "no header row with the columns name, left"),
        (AOIS[:27], "holds no AOIs"),
        (AOIS.replace("1024", "1025"), "line 3.*off the 1024x768 screen"),
        (AOIS.replace("house", "face"), "line 3.*used twice"),
        (AOIS.replace("300", "3"), "line 2.*no area"),
        (AOIS.replace("300", "wide"), "line 2: right must be a number"),
        (AOIS.replace(",400", ""), "line 2.*needs a number"),
        (AOIS.replace("10.5", "10,5"), "line 2 has 6 cells"),
        ("name;left;top;right;bottom\na;1,000;5;1,020;9\n", "may group thousands"),
        ("0 -500 RECTANGLE 1 1 1 9 9\n", "line 1: AOIs with start and end times"),
        ("0 RECTANGLE 1 1 1 9 9\n-500 RECTANGLE 2 1 1 9 9\n", "line 2.*at different times"),
        ("RECTANGLE 1 1024 1 1100 9\n", "line 1.*off the 1024x768 screen"),
        ("FREEHAND 1 5,5 9,9\n", "line 1: FREEHAND needs 3"),
    ],
    ids=range(14),
)
def test_a_wrong_aoi_file_names_its_line(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read_aois(write(tmp_path, content), (1024, 768))


def test_quoted_cells_may_hold_line_ends_and_numbers_may_be_grouped(tmp_path):
    path = write(tmp_path, 'Note;RT (ms)\n"one\ntwo";1.234,5\nx;2.000\ny;\n')
    read = read_table(path, ["rt_ms"])
    assert read.text("note") == ["one\ntwo", "x", "y"]
    np.testing.assert_array_equal(read.numbers("rt_ms"), [1234.5, 2000, np.nan])


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_lone_carriage_return_in_a_cell_starts_no_row(tmp_path, line_end):
    path = write(tmp_path, "a,note,b\n1,x\r2,3\n4,y,6\n".replace("\n", line_end))
    assert read_table(path, ["a"]).rows == [["1", "x 2", "3"], ["4", "y", "6"]]


def test_a_quote_that_is_never_closed_swallows_no_rows(tmp_path):
    with pytest.raises(InputError, match="quote after line 2 is never closed"):
        read_table(write(tmp_path, 'a,note\n1,x\n2,"tired\n3,y\n4,z\n'), ["a"])
    assert read_table(write(tmp_path, 'a,note\n1,"x\ny" \n2,"z"'), ["a"]).text("a") == ["1", "2"]
