"""The corpus: groups of modelled objects, with scenes that show them and the truth about those, kept on disk."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from acquisition.store import View
from recognition.kernels.records import HYPOTHESIS
from recognition.learned import Arrays
from recognition.learning import key_views
from recognition.model.storage import find_object, write_object
from recognition.modelling.grey import without_colour
from recognition.modelling.library import PREFIX, Library, summary_of
from recognition.modelling.object_model import model_object
from recognition.modelling.views import ObjectViews
from recognition.proposal.templates.weights import template_arrays
from viewsphere_core.camera import Calibration
from viewsphere_core.frame import Image, Mask
from viewsphere_core.geometry import PERIODS, rotation

TRUTH = np.dtype(
    [
        ("pose", HYPOTHESIS),
        ("period", "f8"),  # degrees about its axis after which it looks the same; 0 for a round object
        ("visible", "f8"),  # the share of it that shows
        ("twin", "i8"),  # 1 for a look-alike: its shape in another colour or print
        ("scene", "i8"),
    ]
)
CASTS = np.array([[0.15, 0.15, 0.15], [-0.14, 0, 0.14], [0, 0.05, 0]])  # spreads of log exposure, warmth and tint


class Studio(Protocol):
    name: str
    side: int
    calibration: Calibration
    poses: list[tuple[float, float]]

    def photograph(self, azimuth: float, elevation: float) -> tuple[Image, Mask]: ...


class Source(Protocol):
    """One group, as the simulator gives it. A scene has an `image` and a `truth` of its instances."""

    def studios(self) -> Iterable[Studio]: ...
    def scenes(self) -> Iterable[tuple[bool, Any]]: ...


class Group:
    """Mapped into memory, so that processes share it."""

    def __init__(self, arrays: Arrays, grey: bool) -> None:
        self._arrays, self.grey = arrays, grey
        self.upright = arrays["upright"]  # of each scene: whether its object stands as the rig saw it
        self._truths = np.zeros(len(arrays["truth/scene"]), TRUTH)
        for name, column in _columns(self._truths).items():
            column[:] = arrays[name]
        self._truths["visible"][(self._truths["twin"] > 0) & grey] = 0  # it may differ in colour alone
        self.members: dict[str, dict[str, NDArray]] = {}
        for name, array in arrays.items():
            if name.startswith("member/"):
                self.members.setdefault(name.split("/")[1], {})[name.split("/")[2]] = array
        for each in self.members.values():  # TEMP
            each |= summary_of(each)  # TEMP

    @classmethod
    def open(cls, folder: Path, number: int) -> "Group | None":
        stored = find_object(folder, f"{number:032x}")
        return cls(stored.read(folder, mapped=True), grey=number % 6 == 3) if stored else None

    def __len__(self) -> int:
        return len(self.upright)

    def image(self, scene: int, rng: np.random.Generator | None = None) -> Image:
        """With `rng`, sometimes in a warmer or colder light that the camera has not balanced."""
        image = self._arrays[f"image/{scene}"]
        if self.grey:
            return without_colour(image)
        if rng is None or self.upright[scene] or rng.random() < 0.6:
            return image
        return np.asarray(cv2.transform(image, np.diag(np.exp(rng.normal(size=3) @ CASTS))), np.uint8)

    def owners(self, scene: int) -> NDArray[np.uint8]:
        """For each pixel, 1 + the index among `truths` of the instance seen there, or 0."""
        return self._arrays[f"owners/{scene}"]

    def truths(self, scene: int) -> NDArray:
        return self._truths[slice(*self._truths["scene"].searchsorted([scene, scene + 1]))]

    @cached_property
    def library(self) -> Library:
        return Library({name: _prefixed(arrays) for name, arrays in self.members.items()}, self.grey)

    def objects(self) -> dict[str, Arrays]:
        """As a model holds them, with templates from the present networks."""
        return {
            name: _prefixed(arrays | template_arrays(arrays["patches"][arrays["template_views"]]))
            for name, arrays in self.members.items()
        }


def make_group(folder: Path, number: int, source: Source) -> None:
    arrays: dict[str, NDArray] = {}
    studios = list(source.studios())
    for studio in studios:
        views = ObjectViews(_Shoot(studio), studio.name, _views(studio))
        modelled = model_object(key_views(views)[0], views.framing)[0]
        arrays |= {f"member/{studio.name}/{name}": array for name, array in modelled.items()}
    truths, upright = [], []
    for index, (stands, scene) in enumerate(source.scenes()):
        owners = np.zeros(scene.image.shape[:2], np.uint8)
        for mark, instance in enumerate(scene.truth, 1):
            owners[instance.seen.window][instance.seen.coverage > 0.5] = mark
            truths.append(_truth(instance, index, studios, arrays))
        arrays |= {f"image/{index}": scene.image, f"owners/{index}": owners}
        upright.append(stands)
    arrays |= {"upright": np.array(upright), **_columns(np.array(truths, TRUTH))}
    write_object(folder, f"{number:032x}", arrays, 0, [])


def _truth(instance: Any, scene: int, studios: Sequence[Studio], arrays: Arrays) -> np.void:
    truth = np.zeros(1, TRUTH)[0]
    name, pose = instance.object.split()[-1], truth["pose"]
    pose["object"] = [studio.name for studio in studios].index(name)
    pose["rotation"] = rotation(instance.azimuth, instance.elevation, instance.roll)
    pose["x"], pose["y"], pose["zoom"] = instance.x, instance.y, instance.scale * arrays[f"member/{name}/unit"][0]
    nearer = studios[pose["object"]].calibration.distance_mm / instance.distance_mm
    pose["inverse_depth"] = arrays[f"member/{name}/inverse_depth"][0] * nearer
    truth["period"], truth["visible"] = PERIODS[instance.symmetry], instance.visible
    truth["twin"], truth["scene"] = name != instance.object, scene
    return truth


def _columns(truths: NDArray) -> dict[str, NDArray]:
    poses = {f"pose/{name}": truths["pose"][name] for name in ("object", "rotation", "x", "y", "zoom", "inverse_depth")}
    return poses | {f"truth/{name}": truths[name] for name in ("period", "visible", "twin", "scene")}


def _prefixed(arrays: Mapping[str, NDArray]) -> dict[str, NDArray]:
    return {PREFIX + name: array for name, array in arrays.items()}


def _views(studio: Studio) -> list[View]:
    side = studio.side
    return [
        View(index, studio.name, *pose, "", None, {}, side, side, None, "", None)
        for index, pose in enumerate(studio.poses)
    ]


class _Shoot:
    """A studio, in place of a dataset."""

    def __init__(self, studio: Studio) -> None:
        self._studio, self._pictures = studio, [studio.photograph(*pose) for pose in studio.poses]

    def read(self, view: View, *, min_side: int | None = None) -> Image:
        return self._pictures[view.id][0]

    def read_mask(self, view: View) -> Mask:
        return self._pictures[view.id][1]

    def read_backdrop(self, view: View) -> None:
        return None

    def note(self, object: str, name: str) -> None:
        return None

    def calibration(self, object: str) -> Calibration:
        return self._studio.calibration
