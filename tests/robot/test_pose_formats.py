from contextlib import suppress

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from acquisition.cell.pose_formats import PoseError, read_pose
from acquisition.cell.pose_table import read_pose_table
from viewsphere_core.errors import ViewsphereError
from viewsphere_core.transform import Transform

# One pose in every format; the values are SciPy's.
PLACE = (400, -25, 310.5)
TURNS = {
    "xyzw": (0.80914, 0.52069, 0.27184, 0.01661),
    "wxyz": (0.01661, 0.80914, 0.52069, 0.27184),
    "rotvec": (2.51546, 1.6187, 0.8451),
    "rotvec-deg": (144.12503, 92.7449, 48.42086),
    "rpy": (160.0, -25.0, 70.0),
    "zyx": (70.0, -25.0, 160.0),
    "xyz": (-163.25705, 27.20791, -69.60194),
    "zyz": (29.26408, 148.39167, 143.74127),
    "rpy-rad": (2.79253, -0.43633, 1.22173),
}


@pytest.mark.parametrize("format", TURNS)
def test_every_format_gives_the_same_pose(format):
    pose = read_pose([*PLACE, *TURNS[format]], f"mm,{format}")
    assert np.allclose(pose.rotation, cv2.Rodrigues(np.array(TURNS["rotvec"]))[0], atol=1e-4)
    assert pose.translation_mm == PLACE
    assert pose.quaternion_xyzw == pytest.approx(TURNS["xyzw"], abs=1e-4)


def test_text_as_controllers_print_it():
    expected = read_pose([0.4, 0, -0.3, 0, 3.1, 0], "ur")
    assert expected.translation_mm == (400, 0, -300)
    for text in ("p[0.4, 0, -0.3, 0, 3.1, 0]", "0.4 0 −0.3 0 3.1 0", "(4e-1,0,-.3,0,3.1,0)"):  # noqa: RUF001
        assert read_pose(text, "UR") == expected
    assert read_pose("400,0,-300,0,3.1,0,mm,rotvec", "kuka") == expected


@pytest.mark.parametrize(
    ("text", "format", "complaint"),
    [
        ("400,0,300,0,180,0", "ur", "too far"),
        ("0.4,0,0.3,0,180,0", "ur", "degrees or in radians"),
        ("0.4,0,0.3,0,3.1,0", "ros", "7 values"),
        ("1,0,0,0,400,0,300", "abb", "quaternion"),
        ("0,4 0 0,3 0 3,1 0", "ur", "decimal"),
        ("1,2,3", "kuka", "6 values"),
        ("1,2,3,4,5,nan", "kuka", "no pose format"),
        ("1,2,3,4,5,6", "euler", "no pose format"),
    ],
)
def test_what_cannot_be_such_a_pose_is_refused(text, format, complaint):
    with pytest.raises(PoseError, match=complaint):
        read_pose(text, format)


@given(st.tuples(*[st.floats(-3.2, 3.2) | st.sampled_from([0, np.pi])] * 3))
def test_a_quaternion_leads_back_to_its_rotation(vector):
    pose = Transform.of(cv2.Rodrigues(np.array(vector, float))[0], (1, 2, 3))
    assert np.allclose(read_pose([1, 2, 3, *pose.quaternion_xyzw], "mm,xyzw").matrix, pose.matrix)
    assert np.allclose((pose @ pose.inverse).matrix, np.eye(4))


@pytest.mark.parametrize(
    "content",
    [
        b"file,x,y,z,a,b,c\n1.png,1.5,-2,3,4,5,6\n",
        "Cell 4\r\n\r\nfile;x;y;z;a;b;c;\r\n1.png;1,5;-2;3;4;5;6;\r\n;;;;;;;\r\n".encode("utf-8-sig"),
        "1.png\t1.5\t-2\t3\t4°\t5°\t6°".encode("utf-16"),
        b'# taken on Monday, 1 2 3\n"1.png", p[1.5, -2, 3, 4, 5, 6]',
        b"file,X (mm),Y (mm),Z (mm),W,P,R,remark\n1.png,1.5,-2,3,4,5,6,checked",
        b"1.5  -2 3 4 5 6 1.png",
    ],
)
def test_tables_as_people_save_them(tmp_path, content):
    (tmp_path / "poses.csv").write_bytes(content)
    (row,) = read_pose_table(tmp_path / "poses.csv")
    assert (row.picture.name, row.values) == ("1.png", (1.5, -2, 3, 4, 5, 6))


@pytest.mark.parametrize(
    "line", ["1.png,1,2,x,4,5,6", "1,2,3,4,5,6", "file,a,b,c,x,y,z", "1.png,1,,3,4,5,6", "../1.png,1,2,3,4,5,6", ""]
)
def test_a_line_that_is_no_pose_is_not_passed_over(tmp_path, line):
    (tmp_path / "poses.csv").write_text(line)
    with pytest.raises(ViewsphereError, match=r"line 1|outside|0 pictures"):
        read_pose_table(tmp_path / "poses.csv")


@given(st.lists(st.sampled_from([*',;\t "[]\n\r\0#-.e', "1", "1e999", "0.5", "a.png", "ur", "p"])).map("".join))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    with suppress(PoseError):
        assert np.isfinite(read_pose(text).matrix).all()
    (path := tmp_path_factory.getbasetemp() / "any.csv").write_text(text)
    with suppress(ViewsphereError):
        assert read_pose_table(path)
