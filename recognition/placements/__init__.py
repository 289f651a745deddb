"""One object, photographed lying in several ways, in one frame."""

from recognition.placements.joining import Joined, add_placement, join
from recognition.placements.sides import missing_sides

__all__ = ["Joined", "add_placement", "join", "missing_sides"]
