"""The README and the pages under docs/ do what they say."""

import inspect
import itertools
import json
import re
import shlex
import shutil
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from functools import reduce
from pathlib import Path
from types import SimpleNamespace

import cv2
import pytest
import trimesh
from markdown_it import MarkdownIt

import viewsphere
from benchmarks.picking import LENS, Cell
from simulators.cell import CellCamera
from simulators.objects import load_object
from simulators.render import training_view
from simulators.scenes import make_scenes, video, write_scenes
from viewsphere import cli, demo
from viewsphere.live import LiveResult
from viewsphere.live.outputs import Feed

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)

MAKE_THEIR_OWN_DATASET = {"api", "capture", "datasets", "first-object", "picking"}
CAMERA_STAND_INS = {"--source 0": "--source clip.mp4", 'watch("model", 0)': 'watch("model", "clip.mp4")'}
ADDED_OPTIONS = {
    "experiment": ["--configs", "dense", "--steps", "45", "--objects", "1", "--limit", "2"],
    "live": ["--no-window"],
    "prepare": ["--no-download"],
}
PLACEHOLDERS = {"FORMAT": "folder", "VERB": "info"}
NEVER_END = {("ui",), ("serve",), ("rig", "serve"), ("rig", "simulate")}  # each is run by its own tests


def tokens(page):
    blocks = MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def shell_lines(block):
    return [words for line in block.replace("\\\n", " ").splitlines() if (words := shlex.split(line, comments=True))]


def arguments_of(words):
    """What follows `viewsphere` in a command line, or None if it runs something else."""
    words = words[2:] if words[:2] == ["uv", "run"] else words
    return words[1:] if words[0] == "viewsphere" else None


def anchors(page):
    headings = [text.content for mark, text in itertools.pairwise(tokens(page)) if mark.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """One small set of everything that the pages take the reader to have."""
    folder, mug = tmp_path_factory.mktemp("files"), load_object("mug")
    shutil.copytree(ROOT / "configs", folder / "configs")
    viewsphere.acquire("simulated", folder / "dataset", object="mug", spacing=30, illuminations=["left"])
    viewsphere.train(folder / "dataset", folder / "model")
    viewsphere.export_views(folder / "dataset", folder / "views")
    scenes = list(make_scenes("weak", [mug], 2))
    for name in ("tests", "plain", "weak", "strong", "queries", "pictures", "photos", "more-photos"):
        write_scenes(folder / name, scenes)
    cv2.imwrite(folder / "photo.jpg", scenes[0].image)
    clip = cv2.VideoWriter(str(folder / "clip.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 30, (640, 480))
    for scene in video([mug], frames=4):
        clip.write(scene.image)
    clip.release()
    cell, duck = Cell(folder, "fixed", CellCamera(LENS.for_picture((800, 600)), (800, 600))), load_object("duck")
    cell.photograph_board(8)
    cell.lay(duck, "part.jpg")
    trimesh.Trimesh(duck.vertices, duck.faces, vertex_colors=duck.colours[:, ::-1].astype("uint8")).export(
        folder / "part.ply"
    )
    return folder


def run_shell(block):
    for words in shell_lines(block):
        arguments = arguments_of(words)
        if arguments and not any(tuple(arguments[: len(command)]) == command for command in NEVER_END):
            assert cli.main([*arguments, *ADDED_OPTIONS.get(arguments[0], [])]) == 0, shlex.join(words)


def run_subscriber(block):
    with closing(Feed(0)) as feed:
        script = block.replace("tcp://127.0.0.1:5578", feed.address)
        found = {"id": 7, "object": "mug", "x": 1.0, "y": 2.0}
        track = SimpleNamespace(as_json=lambda: found)
        with subprocess.Popen([sys.executable, "-uc", script], stdout=subprocess.PIPE, text=True) as subscriber:
            lines = []
            reader = threading.Thread(target=lambda: lines.append(subscriber.stdout.readline()))
            reader.start()
            for _ in range(1200):  # a publisher drops what it sends before the subscriber has joined
                feed.write(LiveResult(0, time.time(), 1.0, None, [track]))
                reader.join(0.05)
                if lines:
                    break
            subscriber.kill()
            reader.join()
    assert lines[0].endswith("7 mug 1.0 2.0\n")


def run_python(block, names, request):
    if "zmq.SUB" in block:
        run_subscriber(block)
        return
    exec(block, names)
    for test in [names.pop(name) for name in list(names) if name.startswith("test_")]:
        test(*map(request.getfixturevalue, inspect.signature(test).parameters))


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(token.info in ("sh", "python") for token in tokens(page))],
    ids=lambda page: page.stem,
)
def test_the_examples_run_in_order(page, files, tmp_path, monkeypatch, request):
    left_out = ("dataset", "model") if page.stem in MAKE_THEIR_OWN_DATASET else ()
    shutil.copytree(files, tmp_path, ignore=shutil.ignore_patterns(*left_out), dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(demo, "OBJECTS", ("mug",))
    monkeypatch.setattr(demo, "QUERIES", {"strong": 3, "wild": 3, "absent": 1})
    names = {}
    if page.stem == "first-object":
        Path("my-photos").mkdir()
        for azimuth in range(0, 360, 24):
            cv2.imwrite(f"my-photos/{azimuth}.jpg", training_view(load_object("cereal"), azimuth, 30)[0])
    for token in tokens(page):
        block = reduce(lambda text, change: text.replace(*change), CAMERA_STAND_INS.items(), token.content)
        if token.info == "sh":
            run_shell(block)
        elif token.info == "python":
            run_python(block, names, request)
        elif token.info == "yaml" and page.stem == "first-object":
            with Path("rig.yaml").open("a") as rig_file:
                rig_file.write(block)


@every_page
def test_every_command_line_shown_parses(page, capsys):
    for token in tokens(page):
        inline = token.type == "code_inline" and token.content.startswith(("viewsphere ", "python "))
        for words in shell_lines(token.content) if inline or token.info == "sh" else []:
            if words[0] == "python" and words[1].startswith("benchmarks/"):
                assert (ROOT / words[1]).is_file()
            if arguments := arguments_of([PLACEHOLDERS.get(word, word.strip("[]")) for word in words if word != "..."]):
                with suppress(SystemExit):
                    cli.parser().parse_args(arguments)
                complaint = capsys.readouterr().err
                # Running text may name a command without its arguments.
                assert not complaint or (inline and "arguments are required" in complaint), shlex.join(words)


@every_page
def test_links_resolve(page):
    for token in tokens(page):
        target = token.attrs.get("href") or token.attrs.get("src")
        if target and "://" not in target:
            path, _, anchor = target.partition("#")
            linked = page.parent / path if path else page
            assert linked.exists(), target
            assert not anchor or anchor in anchors(linked), target


@every_page
def test_examples_import_nothing_of_ours_but_viewsphere(page):
    code = "".join(token.content for token in tokens(page) if token.info == "python")
    assert not re.findall(r"(?:from|import) (acquisition|drivers|recognition|simulators|viewsphere[._])", code)


def test_the_results_shown_have_the_keys_of_a_detection():
    keys = set(viewsphere.Detection("mug", 1, 0, 0, 0, 0, 0, 1, (0, 0, 1, 1)).as_json())
    blocks = [token.content for page in PAGES for token in tokens(page) if token.info == "json"]
    shown = [found for block in blocks for found in json.loads(block).get("detections", [])]
    assert shown
    assert all(set(found) - {"id", "settled"} == keys for found in shown)


def test_the_readme_lists_every_page():
    linked = {ROOT / token.attrs["href"] for token in tokens(PAGES[0]) if token.type == "link_open"}
    assert set(PAGES[1:]) <= linked


def test_ci_runs_the_readmes_test_command():
    lines = [line for token in tokens(PAGES[0]) if token.info == "sh" for line in shell_lines(token.content)]
    (command,) = [words for words in lines if "pytest" in words]
    assert shlex.join(command) in (ROOT / ".ci/run").read_text()


def test_the_api_page_names_every_export_with_its_real_parameters():
    spans = [token.content for token in tokens(ROOT / "docs/api.md") if token.type == "code_inline"]
    exports = set(dir(viewsphere)) - {"__version__"}
    assert exports <= {re.split(r"[.(]", span)[0] for span in spans}
    for span in spans:
        name, bracket, parameters = span.partition("(")
        if bracket and name.split(".")[0] in exports:
            real = inspect.signature(reduce(getattr, name.split("."), viewsphere)).parameters
            assert set(re.findall(r"(?:^|, )(\w+)", parameters)) <= set(real), span
