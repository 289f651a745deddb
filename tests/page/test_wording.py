"""No message that can reach the page gives a command-line remedy for what the page can do."""

import ast
import re
from pathlib import Path

import pytest

from viewsphere.ui.wording import reworded
from viewsphere_core.camera import Intrinsics
from viewsphere_core.errors import ViewsphereError

ROOT = Path(__file__).parents[2]
REACHED = (
    "acquisition/capture acquisition/check acquisition/plan.py acquisition/calibration.py "
    "acquisition/store/admission.py acquisition/store/editor.py acquisition/store/files.py acquisition/store/writer.py "
    "acquisition/store/frames.py acquisition/store/identity.py acquisition/store/reader.py drivers/axis.py "
    "drivers/calibration_file.py drivers/cameras/opencv.py drivers/serial_line.py recognition/learning.py "
    "recognition/model/opened.py recognition/model/training.py recognition/modelling recognition/outlines "
    "recognition/placements recognition/reconstruction viewsphere/importing.py viewsphere/photographs.py "
    "acquisition/formats/ingest.py viewsphere/capture.py viewsphere/videos.py"
)
COMMAND_LINE = re.compile(r"`(viewsphere|acquire|import)|(?<!\w)--[a-z]|the command")


def messages(node):
    """Its strings, with NAME for what an f-string fills in. Docstrings are no messages."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "NAME" for part in node.values)
    elif isinstance(node, ast.Constant):
        yield str(node.value)
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from messages(child)


def test_remedies_name_the_pages_steps():
    files = [file for path in REACHED.split() for file in ROOT.glob(path if "." in path else f"{path}/*.py")]
    remedies = [text for file in files for text in messages(ast.parse(file.read_bytes())) if COMMAND_LINE.search(text)]
    assert len(remedies) > 40
    assert [text for text in map(reworded, remedies) if COMMAND_LINE.search(text)] == []


def test_a_lens_that_does_not_fit_the_picture_is_called_a_lens():
    with pytest.raises(ViewsphereError) as refusal:
        Intrinsics(700, 700, 320, 240, size=(640, 480)).for_picture((500, 500))
    assert reworded(str(refusal.value)).endswith("or choose another lens.")


def test_sentences_stay_whole_and_addresses_inside_the_program_stay_there():
    assert reworded("It lags. `viewsphere rig check` tests it.") == "It lags. The check on the Rig step tests it."
    assert (
        reworded("The connection to inproc://rig-1f-2 has been closed.") == "The connection to the rig has been closed."
    )
