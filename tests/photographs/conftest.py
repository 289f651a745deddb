import numpy as np
import pytest

from simulators.render import Viewpoint, expose, filled, lamp, render
from viewsphere_core.camera import Intrinsics
from viewsphere_core.framing import CameraPose
from viewsphere_core.geometry import facing, rotation


@pytest.fixture(scope="session")
def by_hand():
    """Makes the poses of a hand-held camera: rolled, aimed a little aside, and at varying distances."""

    def make(angles, distances=(420, 560), size=(480, 360), focal=520, seed=0, metric=True):
        rng, poses = np.random.default_rng(seed), []
        camera = Intrinsics(focal, focal, (size[0] - 1) / 2, (size[1] - 1) / 2, size=size)
        for azimuth, elevation in angles:
            ray = np.array([*rng.uniform(-0.06, 0.06, 2), 1])
            turn = facing(ray).T @ rotation(azimuth, elevation, rng.uniform(-10, 10))
            poses.append(
                CameraPose.of(camera, turn, ray / np.linalg.norm(ray) * rng.uniform(*distances), metric=metric)
            )
        return poses

    return make


@pytest.fixture(scope="session")
def photograph():
    """Makes a picture of meshes from a pose, and the mask of the last of them."""

    def make(pose, *meshes, backdrop=10):
        size = pose.camera.size
        scene = filled(size, backdrop) if np.ndim(backdrop) < 3 else backdrop.astype(np.float32)
        for mesh in meshes:
            layer = render(mesh, Viewpoint(pose.turn, pose.translation, pose.camera, size), [lamp(0)])
            layer.lay_over(scene)
        return expose(scene, np.random.default_rng(0), 1.0), (layer.full_coverage(size) > 0.5) * np.uint8(255)

    return make
