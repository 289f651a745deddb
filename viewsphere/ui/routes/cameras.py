"""The cameras whose lenses are known, for poses in millimetres. Each is a file that `--intrinsics` reads too."""

from pathlib import Path

from flask import Blueprint, Response

from acquisition.charuco import CharucoBoard
from acquisition.store import OwnedFolder, contents, list_pictures
from recognition.detection import Search
from viewsphere.calibrating import calibrate_camera
from viewsphere.camera_file import read_camera
from viewsphere.ui.errors import PageError
from viewsphere.ui.jobs import Job
from viewsphere.ui.lab import Lab
from viewsphere.ui.uploads import Batch

RIG = "/rig"  # no file can have this name
_LONGEST_NAME = 40


class NewCamera(Batch):
    name: str


def search_through(lab: Lab, lens: str) -> Search:
    """`lens` is a camera's name, `RIG`, or empty if it is unknown."""
    if not lens:
        return Search()
    if lens == RIG and (calibration := lab.bench.client.info.calibration):
        return Search(intrinsics=calibration.intrinsics)
    if lens not in (files := _files(lab)):
        raise PageError("That camera is not calibrated. Choose another, or calibrate it.")
    return read_camera(files[lens]).search()


def add_routes(api: Blueprint, lab: Lab) -> None:
    @api.get("/board")
    def board() -> Response:
        download = {"Content-Disposition": 'attachment; filename="board.pdf"'}
        return Response(CharucoBoard().pdf(), mimetype="application/pdf", headers=download)

    @api.get("/cameras")
    def cameras() -> dict:
        return {"cameras": list(_files(lab))}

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
            OwnedFolder(lab.cameras_path).write(file, camera.text().encode())
            return {"notes": [*notes, f"Saved in {file}."]}

        return lab.compute("camera", f"Calibrating {name}", work, name=name)


def _files(lab: Lab) -> dict[str, Path]:
    return {file.stem: file for file in sorted(lab.cameras_path.glob("*.yaml"))}
