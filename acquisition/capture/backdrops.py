"""Pictures of the empty table, from which training makes clean masks."""

from acquisition.capture.errors import CaptureError
from acquisition.capture.ledger import rings_of
from acquisition.capture.likeness import same_pose
from acquisition.capture.photographer import Photographer
from acquisition.store import Dataset, View


def lacking_backdrop(dataset: Dataset, object: str) -> list[View]:
    """One view for each elevation and lamp that has no picture of the empty table, lowest first."""
    taken = {(lamp, round(elevation, 1)) for lamp, elevation, _ in dataset.backdrops(object)}
    lacking = []
    for ring in rings_of(dataset.views(object)):
        oldest = {view.illumination: view for view in reversed(ring)}
        lacking += [view for view in oldest.values() if (view.illumination, round(view.elevation, 1)) not in taken]
    return sorted(lacking, key=lambda view: (view.elevation, view.id))


def take_backdrops(photographer: Photographer, dataset: Dataset, object: str) -> None:
    for view in lacking_backdrop(dataset, object):
        photo = photographer.take(photographer.shot_of(view))
        if same_pose(photo.frame.image, dataset.read(view)):
            raise CaptureError(
                f"{object!r} is still on the table. Its views are all stored; to add pictures of the empty table, "
                "run the command again and take it off when asked."
            )
        dataset.add_backdrop(object, photo.frame.image, elevation=view.elevation, illumination=view.illumination)
