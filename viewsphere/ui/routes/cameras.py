"""The cameras whose lenses are known, for poses in millimetres. Each is a file that `--intrinsics` reads too."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from flask import Blueprint, Response
from pydantic import Field

from acquisition.charuco import CharucoBoard
from acquisition.store import OwnedFolder, contents, list_pictures
from recognition.detection import Search
from viewsphere.calibrating import calibrate_camera, calibrate_table
from viewsphere.camera_file import Camera, read_camera
from viewsphere.ui.errors import PageError
from viewsphere.ui.jobs import Job
from viewsphere.ui.lab import Lab
from viewsphere.ui.uploads import Batch
from viewsphere.ui.wire import LIMITS, Form, sent_file
from viewsphere_core.errors import CameraError, ViewsphereError

RIG = "/rig"  # no file can have this name
_LONGEST_NAME = 40


class NewCamera(Batch):
    name: str


class Chosen(Form):
    lens: str


class Table(Chosen):
    square: Annotated[float, Field(ge=1, le=1000)]
    thickness: Annotated[float, Field(ge=0, le=1000)] = 0


def search_through(lab: Lab, lens: str) -> Search:
    """`lens` is a camera's name, `RIG`, or empty if it is unknown."""
    if not lens:
        return Search()
    if lens == RIG and (calibration := lab.bench.client.info.calibration):
        return Search(intrinsics=calibration.intrinsics)
    return read_camera(_file(lab, lens)).search()


def add_routes(api: Blueprint, lab: Lab) -> None:
    @api.get("/board")
    def board() -> Response:
        download = {"Content-Disposition": 'attachment; filename="board.pdf"'}
        return Response(CharucoBoard().pdf(), mimetype="application/pdf", headers=download)

    @api.get("/cameras")
    def cameras() -> dict:
        return {"cameras": [{"name": name, "table": _has_table(file)} for name, file in _files(lab).items()]}

    def save(file: Path, camera: Camera) -> None:
        OwnedFolder(lab.cameras_path).write(file, camera.text().encode())

    @api.post("/cameras/table")
    def measure_table() -> dict:
        asked = Table.read(from_query=True)
        camera = read_camera(file := _file(lab, asked.lens))
        with tempfile.TemporaryDirectory(prefix="viewsphere-") as scratch:
            (picture := Path(scratch, "picture")).write_bytes(sent_file("The picture", LIMITS["photograph"]))
            try:
                measured = calibrate_table(picture, camera, square_mm=asked.square, thickness_mm=asked.thickness)
            except ViewsphereError as error:
                raise PageError(str(error).replace(str(picture), "that picture")) from None
        save(file, measured.camera)
        return {"summary": measured.summary}

    @api.post("/cameras/forget-table")
    def forget_table() -> dict:
        file = _file(lab, Chosen.read().lens)
        save(file, replace(read_camera(file), table=None))
        return {}

    @api.post("/cameras")
    def add_camera() -> dict:
        """From pictures of the board, or from one camera file."""
        asked = NewCamera.read()
        name = asked.name.strip()
        if not 0 < len(name) <= _LONGEST_NAME or not all(letter.isalnum() or letter in " -_" for letter in name):
            raise PageError(f"A camera's name is its file's. Use up to {_LONGEST_NAME} letters, digits and spaces.")
        if (file := lab.cameras_path / f"{name}.yaml").exists():
            raise PageError(f"There is a camera {name!r} already. Choose another name.")
        lab.require_free()
        scratch = lab.uploads.take(asked)

        def work(job: Job) -> dict:
            with scratch as job.scratch:
                if list_pictures(job.scratch) or len(sent := contents(Path(job.scratch))) != 1:
                    measured = calibrate_camera(job.scratch, progress=job.progress)
                    camera, notes = measured.camera, [measured.summary, *measured.notes]
                else:
                    camera, notes = read_camera(sent[0]), []
            save(file, camera)
            return {"notes": [*notes, f"Saved in {file}."]}

        return lab.compute("camera", f"Calibrating {name}", work, name=name)


def _has_table(file: Path) -> bool:
    try:
        return read_camera(file).table is not None
    except CameraError:  # it is told when that camera is chosen
        return False


def _file(lab: Lab, lens: str) -> Path:
    if lens not in (files := _files(lab)):
        raise PageError("That camera is not calibrated. Choose another, or calibrate it.")
    return files[lens]


def _files(lab: Lab) -> dict[str, Path]:
    return {file.stem: file for file in sorted(lab.cameras_path.glob("*.yaml"))}
