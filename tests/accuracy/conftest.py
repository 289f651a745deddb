import itertools

import pytest

import viewsphere
from simulators.render import training_view


@pytest.fixture(scope="session")
def teach(tmp_path_factory):
    def taught(meshes, method="fused"):
        folder = tmp_path_factory.mktemp("taught")
        with viewsphere.Dataset.create(folder / "dataset") as dataset:
            for mesh, azimuth, elevation in itertools.product(meshes, range(0, 360, 20), (10, 32, 54, 76)):
                dataset.add_view(
                    mesh.name, training_view(mesh, azimuth, elevation)[0], azimuth=azimuth, elevation=elevation
                )
            viewsphere.train(dataset, folder / "model", method=method)
        return viewsphere.Model.load(folder / "model")

    return taught
