"""What an unknown column or key in a user's file may stand for, so that it is refused and not passed over."""

import difflib
import re
from collections.abc import Collection

# Tools differ on the zero and the sense of these, so none can be taken for ours.
_OTHER_WORDS = {
    "elevation": "el elev elv pitch tilt alt altitude incl inclination polar zenith theta phi latitude arm vertical",
    "roll": "roll inplane twist bank",
    "scale": "zoom",
    "tolerance": "tol",
    "symmetry": "sym symmetric",
    "optional": "ignore ignored difficult",
    "score": "conf confidence prob probability",
    "box": "bbox",
}


def may_mean(heading: str, absent: Collection[str]) -> str | None:
    """The one of the absent fields that the heading names in other words, or misspells."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower())
    words.append("".join(words))
    for field in sorted(absent):
        known = [field, *_OTHER_WORDS.get(field, "").split()]
        if any(word in known or difflib.get_close_matches(word, [field.replace("_", "")], 1, 0.8) for word in words):
            return field
    return None
