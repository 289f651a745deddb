"""One object, photographed lying in several ways, in one frame."""

from recognition.placements.joining import Joined, add_placement, join, next_placement

__all__ = ["Joined", "add_placement", "join", "next_placement"]
