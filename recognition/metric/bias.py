"""A carved surface is a little too large or too small. Its own training pictures, whose poses are known, say how."""

import numpy as np

from recognition.metric.alignment import CalibratedImage, align
from recognition.metric.solid import Estimate, Solid
from recognition.metric.uncertainty import searched
from recognition.modelling.keyviews import KeyView
from recognition.modelling.views import ObjectViews, farthest_first
from recognition.shape.surface import Surface
from viewsphere_core.camera import Intrinsics
from viewsphere_core.geometry import Floats

TRIAL_VIEWS = 10


def unbiased(surface: Surface, views: ObjectViews, keys: list[KeyView], rotations: Floats) -> Surface:
    """Resized so that alignment finds it at its true distance. Its base stays where it is."""
    if surface.exact or not (views.calibration and views.framing.measured):
        return surface
    solid, pivot, (seen, focal) = Solid(surface), np.array(views.calibration.pivot_mm), views.framing.measured
    ratios = []
    for index in farthest_first(rotations[:, 2], TRIAL_VIEWS):
        key, turn = keys[index], rotations[index]
        own = focal / key.nearness
        camera, place = (
            Intrinsics(own, own, *(seen - own * pivot[:2] / pivot[2])),
            pivot / key.nearness + turn @ solid.middle,
        )
        start = Estimate(turn, place, searched(place, solid.radius))
        ratios.append(place[2] / align(solid, start, CalibratedImage(views.image(key.view), camera))[0].place[2])
    foot = np.append(solid.middle[:2], surface.vertices[:, 2].min())
    return surface._replace(vertices=foot + (surface.vertices - foot) * np.median(ratios))
