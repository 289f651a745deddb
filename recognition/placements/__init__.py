"""One object, photographed lying in several ways, in one frame."""

from recognition.placements.joining import Joined, add_placement, add_placement_from, join, next_placement

__all__ = ["Joined", "add_placement", "add_placement_from", "join", "next_placement"]
