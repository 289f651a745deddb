"""A software renderer: meshes, lamps and a pinhole camera in, pictures out."""

from simulators.render.layers import Layer, Light, Viewpoint, render, shadow
from simulators.render.mesh import Mesh, Symmetry
from simulators.render.sensor import expose, filled, other_camera
from simulators.render.studio import DISTANCE_MM, EVEN_LIGHT, lamp, studio_intrinsics, training_view

__all__ = [
    "DISTANCE_MM",
    "EVEN_LIGHT",
    "Layer",
    "Light",
    "Mesh",
    "Symmetry",
    "Viewpoint",
    "expose",
    "filled",
    "lamp",
    "other_camera",
    "render",
    "shadow",
    "studio_intrinsics",
    "training_view",
]
