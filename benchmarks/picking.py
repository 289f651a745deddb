"""The whole chain of a pick in the simulator: board pictures, the commands that calibrate, and a grasp point's error.

usage: python benchmarks/picking.py WORK [--parts N] [--objects NAME ...] [--mounts fixed wrist]

The robot states its poses with errors of 0.1 mm and 0.02° along and about each axis. Parts lie on the table, turned
any way about its normal, some 600 mm from a 1280x960 camera with a distorting lens.
"""

import argparse
import contextlib
import io
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

import viewsphere
from acquisition.charuco import CharucoBoard
from simulators.cell import CellCamera
from simulators.objects import Mesh, load_object
from viewsphere import cli
from viewsphere.camera_file import Camera, Mounting
from viewsphere_core.camera import Intrinsics
from viewsphere_core.geometry import from_rotation_vectors, rotation, separation
from viewsphere_core.transform import Transform

SIZE = (1280, 960)
LENS = Intrinsics(1250, 1252, 648.3, 471.6, (-0.16, 0.09, 0.0006, -0.0004), size=SIZE)
SQUARE_MM = 36.0
TABLE = Transform.of(np.eye(3), (520, -60, -15))  # its middle, in the base
GRASP = "25,-10,40,180,0,30"


def pose(degrees: object = (0, 0, 0), mm: object = (0, 0, 0)) -> Transform:
    return Transform.of(from_rotation_vectors(np.radians(np.asarray(degrees, float))), np.asarray(mm))


OVERHEAD = TABLE @ Transform.of(rotation(200, 55), (0, 0, 600)).inverse  # the camera in the base, as it looks for parts
ON_FLANGE = pose((3, -8, 88), (62, -35, 48))  # where the flange holds the camera, or the board


def command(*words: object) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        if cli.main([str(word) for word in words]):
            raise RuntimeError(f"viewsphere {words[0]} failed")
    return printed.getvalue()


@dataclass
class Cell:
    """Its robot states poses as Universal Robots' do."""

    folder: Path
    mount: str
    camera: CellCamera

    def stated(self, flange: Transform) -> str:
        flange = flange @ pose(self.camera.rng.normal(0, 0.02, 3), self.camera.rng.normal(0, 0.1, 3))
        values = [*np.divide(flange.translation_mm, 1000), *cv2.Rodrigues(np.array(flange.rotation))[0].ravel()]
        return ",".join(f"{value:.6f}" for value in values)

    def flange_option(self) -> list[str]:
        return [f"--robot-pose={self.stated(OVERHEAD @ ON_FLANGE.inverse)}"] if self.mount == "wrist" else []

    def photograph(self, name: str, mesh: Mesh, in_camera: Transform) -> Path:
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(path), self.camera.picture(mesh, in_camera), [cv2.IMWRITE_JPEG_QUALITY, 95])
        return path

    def photograph_board(self, count: int = 15) -> None:
        """Writes board/, with a poses.csv, and table.jpg."""
        board, lines = CharucoBoard(SQUARE_MM), ["file,x,y,z,rx,ry,rz"]
        sheet = Mesh.from_picture(board.picture(), board.side_mm, board.side_mm)
        for number, seen in enumerate(board_poses(count, self.camera.rng)):
            holder = OVERHEAD @ seen if self.mount == "fixed" else TABLE @ seen.inverse
            self.photograph(f"board/{number:02}.jpg", sheet, seen)
            lines.append(f"{number:02}.jpg,{self.stated(holder @ ON_FLANGE.inverse)}")
        (self.folder / "board/poses.csv").write_text("\n".join(lines))
        self.photograph("table.jpg", sheet, OVERHEAD.inverse @ TABLE @ pose((0, 0, 25)))

    def calibrate(self) -> Iterator[str]:
        """Writes camera.yaml, and table.yaml with the table too. Gives each command's summary."""
        board, camera, square = self.folder / "board", self.folder / "camera.yaml", ("--square", SQUARE_MM)
        camera.unlink(missing_ok=True)
        table = ("table", self.folder / "table.jpg", self.folder / "table.yaml", "--intrinsics", camera, *square)
        for words in (
            ("camera", board, camera),
            ("robot", board / "poses.csv", camera, "--mount", self.mount, "--pose-format", "ur", *square),
            (*table, *self.flange_option()),
        ):
            yield command("calibrate", *words).splitlines()[-2]

    def exact(self) -> Camera:
        """What a perfect calibration would give, table included."""
        true = OVERHEAD if self.mount == "fixed" else ON_FLANGE
        place = {"translation_mm": true.translation_mm, "quaternion_xyzw": true.quaternion_xyzw}
        robot = Mounting.model_validate({"mount": self.mount, "pose_format": "ur", **place})
        return Camera(self.camera.lens, robot, TABLE.plane((0, 0, 1, 0)))

    def lay(self, mesh: Mesh, name: str) -> tuple[Path, Transform]:
        """The picture of a part on the table, and its grasp point in the base."""
        rng = self.camera.rng
        part = TABLE @ pose((0, 0, rng.uniform(0, 360)), (*rng.uniform(-90, 90, 2), -mesh.base))
        return self.photograph(name, mesh, OVERHEAD.inverse @ part), part @ viewsphere.read_pose(GRASP)

    def miss(self, model: Path, camera: str, picture: Path, grasp: Transform) -> tuple[float, float]:
        """In millimetres and degrees; infinite if the part is not found."""
        line = command(
            "recognize", model, picture, "--json", "--intrinsics", self.folder / camera, *self.flange_option()
        )
        for found in json.loads(line)["detections"][:1]:
            top = found["base"]["grasps"]["top"]
            turns = np.array(top["rotation"]), np.array(grasp.rotation)
            return float(np.linalg.norm(np.subtract(top["translation_mm"], grasp.translation_mm))), float(
                separation(*turns)
            )
        return np.inf, np.inf


def board_poses(count: int, rng: np.random.Generator) -> Iterator[Transform]:
    """In the camera: round the picture, and tilted to every side."""
    for number in range(count):
        around, tilt, depth = 2 * np.pi * number / count, 2.4 * number, rng.uniform(480, 720)
        place = depth * np.array([0.3 * np.cos(around), 0.18 * np.sin(around), 1])
        lean = rng.uniform(18, 35) * np.array([np.cos(tilt), np.sin(tilt), 0])
        yield pose(lean, place) @ pose((0, 0, rng.uniform(-50, 50))) @ pose((180, 0, 0))


def teach(folder: Path, name: str, **plan: float) -> Path:
    """A model of a built-in object from the simulated rig, with one grasp point."""
    viewsphere.acquire("simulated", folder / "dataset", object=name, illuminations=["left"], **plan)  # type: ignore[arg-type]
    command("dataset", "frame", folder / "dataset", name, "--grasp", f"top={GRASP}")
    viewsphere.train(folder / "dataset", folder / "model")
    return folder / "model"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--parts", type=int, default=10, help="pictures of each object")
    parser.add_argument("--objects", nargs="+", default=["drill", "duck", "cereal", "mug"])
    parser.add_argument("--mounts", nargs="+", default=["fixed", "wrist"])
    options = parser.parse_args()
    models = {name: teach(options.work / name, name) for name in options.objects}
    for mount in options.mounts:
        cell = Cell(options.work / mount, mount, CellCamera(LENS, SIZE))
        cell.photograph_board()
        print(*cell.calibrate(), sep="\n")
        parts = [
            (name, cell.lay(load_object(name), f"{name}-{n}.jpg")) for name in models for n in range(options.parts)
        ]
        (cell.folder / "exact.yaml").write_text(cell.exact().text())
        for camera in ("camera.yaml", "table.yaml", "exact.yaml"):
            mm, degrees = np.transpose([cell.miss(models[name], camera, *part) for name, part in parts])
            figures = {"median_mm": np.median(mm), "largest_mm": mm.max(), "within_2_mm": 100 * np.mean(mm < 2)}
            figures |= {"median_degrees": np.median(degrees)}
            by_object = dict(zip(models, np.median(mm.reshape(len(models), -1), axis=1).round(2).tolist(), strict=True))
            rounded = {name: round(float(value), 2) for name, value in figures.items()}
            print(json.dumps({"mount": mount, "camera": camera, **rounded, **by_object}), flush=True)


if __name__ == "__main__":
    main()
