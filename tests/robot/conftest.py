"""One small model of a mesh that keeps its own, odd frame; and a camera that looks at it."""

import cv2
import numpy as np
import pytest
import trimesh

import viewsphere
from benchmarks.picking import pose
from simulators.cell import CellCamera
from simulators.objects import load_object
from viewsphere_core.camera import Intrinsics
from viewsphere_core.geometry import rotation
from viewsphere_core.transform import Transform


class Part:
    """The duck, saved in metres as glTF (so y is up), far from its file's origin."""

    lens = Intrinsics(700, 700, 319.5, 239.5)
    typed_lens = "700,700,319.5,239.5,640x480"
    in_file = pose((-90, 0, 0), (150, 40, -70))  # the upright duck, in the file's frame
    in_camera = Transform.of(rotation(70, 30, 10), (40, -20, 600))  # the upright duck
    truth = in_camera @ in_file.inverse

    def __init__(self, folder):
        self.mesh = load_object("duck")
        self.file, self.dataset, self.model, self.picture = (folder / name for name in ("duck.glb", "d", "m", "a.png"))
        self.save(self.file, 0.001)
        viewsphere.import_views(self.file, self.dataset, object="obj_000009", unit="m", step=22.5)
        with viewsphere.Dataset.open(self.dataset) as dataset:
            viewsphere.set_frame(dataset, "obj_000009", grasps={"head": self.in_file @ pose(mm=(0, 30, 50))})
        viewsphere.train(self.dataset, self.model)
        cv2.imwrite(str(self.picture), CellCamera(self.lens, (640, 480)).picture(self.mesh, self.in_camera))

    def save(self, path, scale):
        linear = (self.mesh.colours[:, ::-1].clip(0, 255) / 255) ** 2.2
        vertices = self.in_file.points(self.mesh.vertices) * scale
        trimesh.Trimesh(vertices, self.mesh.faces, vertex_colors=(255 * linear).astype(np.uint8)).export(path)


@pytest.fixture(scope="session")
def part(tmp_path_factory):
    return Part(tmp_path_factory.mktemp("part"))
