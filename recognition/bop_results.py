"""Results in the BOP benchmark's CSV format: `scene_id,im_id,obj_id,score,R,t,time`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path

from acquisition.store import object_numbers
from recognition.batch import Result
from recognition.errors import QueryError
from viewsphere_core.transform import ObjectFrames

HEADER = "scene_id,im_id,obj_id,score,R,t,time"


def object_ids(names: Sequence[str], given: Mapping[str, str]) -> dict[str, int]:
    """Those given, or else the numbers that a BOP export gives these objects."""
    if not given:
        return object_numbers(names)
    numbers = {int(number) for number in given.values() if number.isdecimal()}
    if set(given) != set(names) or len(numbers) < len(names):
        raise QueryError(f"Give each of the model's objects a whole number of its own as BOP id: {', '.join(names)}.")
    return {name: int(given[name]) for name in names}


def stated_ids(names: Sequence[str]) -> dict[str, int]:
    """Of the objects whose names say their numbers, as `obj_000005` does."""
    return {name: id for name, id in object_numbers(names).items() if name.lstrip("obj_0") == str(id)}


def image_ids(pictures: Sequence[Path]) -> dict[str, tuple[int, int]]:
    """Scene and image numbers from paths such as `000002/rgb/000036.png`. Others take the free ones of scene 0."""
    numbered: dict[tuple[int, int], Path] = {}
    for picture in pictures:
        scene = picture.absolute().parent.parent.name
        if picture.stem.isdecimal():
            first = numbered.setdefault((int(scene) if scene.isdecimal() else 0, int(picture.stem)), picture)
            if first != picture and scene.isdecimal():
                raise QueryError(f"{first} and {picture} are the same BOP scene and image. Leave one of them out.")
    ids = {picture: id for id, picture in numbered.items()}
    free = ((0, number) for number in count() if (0, number) not in numbered)
    return {str(picture): ids.get(picture) or next(free) for picture in dict.fromkeys(pictures)}


def rows(
    result: Result, image: tuple[int, int], objects: Mapping[str, int], frames: Callable[[str], ObjectFrames]
) -> list[str]:
    """Whatever frame the user has set, poses are those of the mesh or the scenes that an object was taught from."""
    lines = []
    for found in result.detections:
        if found.pose is None:
            raise QueryError(
                f"A BOP result needs millimetres, but the model does not know how far away {found.object!r} was "
                "captured. Give the dataset its calibration with `viewsphere dataset calibrate`, then train again."
            )
        pose = found.pose @ frames(found.object).origin.inverse @ frames(found.object).mesh
        matrix = " ".join(f"{value:.6f}" for row in pose.rotation for value in row)
        place = " ".join(f"{value:.2f}" for value in pose.translation_mm)
        seconds = result.ms / 1000
        lines.append(f"{image[0]},{image[1]},{objects[found.object]},{found.score:.6f},{matrix},{place},{seconds:.4f}")
    return lines


def as_file(lines: Iterable[str]) -> bytes:
    return "\n".join([HEADER, *lines, ""]).encode()
