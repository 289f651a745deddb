import re
import unicodedata

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from acquisition.formats import read_poses
from acquisition.formats.paths import folder_names
from acquisition.formats.poses import read_table
from acquisition.store import DatasetError

HEADER = "file,object,azimuth,elevation,illumination\n"
FORMS = {
    "semicolons and decimal commas": lambda text: re.sub(r"(\d)\.(\d)", r"\1,\2", text.replace(",", ";")),
    "quoted decimal commas": lambda text: re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', text),
    "tabs": lambda text: text.replace(",", "\t"),
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old Mac line ends": lambda text: text.replace("\n", "\r"),
    "typed header": lambda text: text.replace(HEADER, 'File name, "Object" ,AZIMUTH (deg),Elevation [°],Lamp\n'),
    "short headings": lambda text: text.replace(HEADER, "image,object,az,el,light\n"),
    "title rows": lambda text: "sep=,\nViews, taken on Monday\n\n" + text,
    "empty rows and columns": lambda text: text.replace("\n", ",,\n\n,,,,\n"),
    "units and a second header": lambda text: text.replace(HEADER, f"{HEADER},,deg,deg,\n# note\n") + HEADER,
    "backslashes and case": lambda text: text.replace("thé/c.png", ".\\THÉ\\C.PNG"),
    "accents as macOS spells them": lambda text: unicodedata.normalize("NFD", text),
    "degree and minus signs": lambda text: text.replace("-4.25", "\N{MINUS SIGN}4.25°"),
}


def rewritten(folder, text):
    (folder / "poses.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_poses(folder)


@pytest.mark.parametrize("form", FORMS)
def test_a_list_reads_the_same_however_it_is_saved(folder, form):
    clean = read_poses(folder)
    assert [(view.object, view.azimuth, view.elevation) for view in clean[1:]] == [
        ("mug", 22.5, -4.25),
        ("théière", 112.125, 90),
    ]
    assert rewritten(folder, FORMS[form]((folder / "poses.csv").read_text(encoding="utf-8"))) == clean


def test_other_columns_are_named_and_do_no_harm(folder):
    (folder / "poses.csv").write_text("id,file,object,azimuth,roll,pitch\n10,a.png,m,0,0,0\n11,b.png,m,0,0.0,\n")
    views, (note,) = read_table(folder)
    assert len(views) == 2 and "'id', 'roll', 'pitch'" in note


def test_elevation_and_illumination_may_be_left_out(folder):
    (view,) = rewritten(folder, "azimuth,object,file\n5,mug,a.png\n")
    assert (view.file.name, view.azimuth, view.elevation, view.illumination) == ("a.png", 5, 0, "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "a.png,mug,0,0,\nb.png,mug,NaN,0,", "line 3: the azimuth 'NaN' is not a number"),
        (HEADER + "a.png,mug,1e999,0,", "out of range"),
        (HEADER + "a.png,mug,0,120,", "elevation 120 is out of range"),
        (HEADER + "a.png,mug,0,5,\nb.png,mug,0,,", "line 3: the elevation is empty"),
        (HEADER + "a.png,mug,22,5,30,left", "more cells than columns"),
        (HEADER + 'a.png,mug,"1,080",0,', "decimal or thousands"),
        (HEADER + "a.png,,0,0,", "object is empty"),
        (HEADER + '"a.png' + ",mug,0,0,\n" * 20_000, "field larger"),
        (HEADER + "x" * 200_000, "characters"),
        (HEADER, "no views"),
        ("file,object,angle\na.png,mug,0", "no column named azimuth"),
        ("file,object,azimuth,elevaton\na.png,mug,0,5", "'elevaton' is unknown"),
        *[
            (f"file,object,azimuth,{heading}\na.png,mug,0,5", f"'{heading}' is unknown")
            for heading in ("pitch", "Tilt angle", "cameraElevation", "arm_deg", "elevation rad")
        ],
        ("file,object,azimuth,Neigung\n" + "a.png,m,0,10\nb.png,m,0,40\n" * 2, "'Neigung' is unknown"),
        ("file,object,azimuth,elevation,roll\na.png,mug,0,5,90", "must be upright"),
        ("file,object,azimuth\n" + "".join(f"a.png,mug,{n * 0.7854:.4f}\n" for n in range(8)), "radians"),
        ("file,object,azimuth,azimuth\na.png,mug,0,5", "two columns"),
        ((HEADER + "a.png,thé,0,0,").encode("cp1252"), "UTF-8"),
        (HEADER.encode("utf-16-le"), "UTF-8"),
    ],
    ids=lambda value: str(value)[-24:].replace("\0", ""),
)
def test_a_bad_list_gets_a_message_that_names_the_cause(folder, text, message):
    with pytest.raises(DatasetError, match=message):
        rewritten(folder, text)


@pytest.mark.parametrize(
    "name", ["../out.png", "..\\out.png", "thé/../../out.png", "link.png", "up/out.png", "{}/out.png"]
)
def test_a_path_cannot_leave_the_folder(folder, save_picture, name):
    save_picture(folder.parent / "out.png")
    (folder / "link.png").symlink_to(folder.parent / "out.png")
    (folder / "up").symlink_to(folder.parent)
    with pytest.raises(DatasetError, match="leads outside"):
        rewritten(folder, f"{HEADER}{name.format(folder.parent)},mug,0,0,")


@settings(derandomize=True, deadline=None, max_examples=300, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.sampled_from([*',,,;"\n\\/\0.-e1é:', "..", "a.png", ",mug,1,", "9" * 300]), max_size=14).map("".join)
)
def test_any_rows_give_views_inside_the_folder_or_a_message(folder, rows):
    try:
        views = rewritten(folder, HEADER + rows)
    except DatasetError:
        return
    assert all(view.file.resolve().is_relative_to(folder) and abs(view.elevation) <= 91 for view in views)


def test_folder_names_are_harmless_and_distinct():
    names = folder_names(["../..", "Mug", "mug", "a b", "a/b", "CON", "-rf"])
    assert list(names.values()) == ["object", "Mug", "mug_2", "a_b", "a_b_2", "CON_", "rf"]
