import json
import unicodedata

import pytest

from recognition.evaluation import EvaluationError
from recognition.evaluation.answers import read_answers
from recognition.evaluation.cases import Case, read_truth

POSE = {"object": "thé", "x": 1, "y": 2, "azimuth": 3}


def truth(tmp_path, text):
    (tmp_path / "truth.json").write_text(text)
    return read_truth(tmp_path / "truth.json")


@pytest.mark.parametrize("key", ["pitch", "Elevation", "elev", "roll_deg", "tolerence", "symmetric", "ignore"])
def test_a_key_that_may_stand_for_a_missing_one_is_refused(tmp_path, key):
    with pytest.raises(EvaluationError, match=f"'{key}' is unknown"):
        truth(tmp_path, json.dumps({"a.png": [POSE | {key: 1}]}))


def test_harmless_keys_and_spellings_change_nothing(tmp_path):
    other = POSE | {"object": unicodedata.normalize("NFD", "thé "), "id": 4, "box": [1], "visible": 1, "score": 1}
    assert truth(tmp_path, json.dumps({"a.png": [other]})) == truth(tmp_path, json.dumps({"a.png": [POSE]}))


def test_a_picture_listed_twice_is_refused(tmp_path):
    with pytest.raises(EvaluationError, match=r"'a\.png' is given twice"):
        truth(tmp_path, f'{{"a.png": [{json.dumps(POSE)}], "a.png": []}}')


def test_one_answer_never_hides_another(tmp_path):
    def answers(*images):
        lines = [json.dumps({"image": image, "detections": [POSE | {"x": x}]}) for x, image in enumerate(images)]
        (tmp_path / "answers").write_text("\n".join(lines))
        return read_answers(tmp_path / "answers", [Case("a.png", None, (), "")])

    assert answers("tests/a.png", "tests/old/a.png")[0].detections[0].x == 0
    with pytest.raises(EvaluationError, match="lines 1 and 2"):
        answers("tests/a.png", "other/a.png")
