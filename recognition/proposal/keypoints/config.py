"""The sparse recogniser's settings, and the named sets of them."""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class SparseConfig:
    features: Literal["sift", "surf"] = "sift"
    colour: bool = True  # descriptors also hold the hue around the keypoint
    view_spacing: float | None = 16.0  # degrees between the views described; None describes all, under every lamp
    ratio: float = 1.0  # a match's distance over its rival's is at most this
    pooled: bool = True  # fit one 3-D pose to neighbouring views, rather than name the view with the most inliers
    even_odds: float = 3.5  # the evidence that scores a half; without pooling, evidence is the number of inliers


_PAPER = SparseConfig(colour=False, view_spacing=None, ratio=0.8, pooled=False, even_odds=8.0)

CONFIGS = {
    "default": SparseConfig(),
    "surf": SparseConfig(features="surf"),
    "paper": _PAPER,
    "paper-surf": replace(_PAPER, features="surf"),
}
