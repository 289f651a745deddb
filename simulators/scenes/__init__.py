"""Query pictures and videos, with their truth."""

from simulators.scenes.backgrounds import background
from simulators.scenes.stage import Instance, Scene
from simulators.scenes.stills import KINDS, Kind, make_scene, make_scenes, write_scenes
from simulators.scenes.video import Actor, video

__all__ = [
    "KINDS",
    "Actor",
    "Instance",
    "Kind",
    "Scene",
    "background",
    "make_scene",
    "make_scenes",
    "video",
    "write_scenes",
]
