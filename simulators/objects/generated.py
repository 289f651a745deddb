"""An endless family of household goods and toys, to fit on and to play strangers."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from simulators.objects.moulded import appliance, figure, plastic_part
from simulators.objects.prints import Brand, decoration, mottle
from simulators.objects.shapes import arc, ball, box, combine, lathe, rounded, tube
from simulators.patterns import canvas, fractal_noise, paint_colour, stained
from simulators.render.mesh import Mesh, Symmetry
from viewsphere_core.geometry import Floats

Design = tuple[list[Mesh], Symmetry]
_STEEL = np.array([182.0, 178.0, 174.0])
_PEELS = ((40, 40, 190), (30, 130, 235), (50, 205, 230), (60, 175, 130), (70, 35, 95), (90, 140, 230), (75, 120, 165))


def generated_object(seed: int) -> Mesh:
    """The same object for the same seed, named `<kind>-<seed>`. Its symmetry leaves faint mottling aside."""
    rng = np.random.default_rng([seed, 0x0B])
    kind = rng.choice(list(_KINDS), p=[share for _, share in _KINDS.values()])
    parts, symmetry = _KINDS[kind][0](rng)
    mesh = combine(parts, mottle(rng, rng.uniform(0.01, 0.05))).fitted(rng.uniform(170, 220))
    return replace(mesh, gloss=0.45 * rng.random() ** 2).named(f"{kind}-{seed}", symmetry)


def _packet(rng: Generator) -> Design:
    width, depth, height = rng.uniform((80, 25, 80), (150, 75, 180))
    turn = (-90, 0, 0) if rng.random() < 0.3 else (0, 0, 0)
    sides = box((width, depth, height), Brand(rng).carton(width, depth, height), bevel=rng.uniform(1, 4))
    return [side.moved(turn=turn) for side in sides], "none"


def _tin(rng: Generator) -> Design:
    r, h = rng.uniform((42, 45), (70, 150))
    depth, squareness = (rng.uniform(0.5, 0.8), 4.5) if rng.random() < 0.25 else (1.0, 2.0)
    metal = _STEEL * rng.uniform((0.6, 0.9, 1), 1.05) if rng.random() < 0.6 else paint_colour(rng)
    lid = [(r, h), (r + 2, h + 1), (r + 2, h + 5), (r - 1, h + 5), (r - 2, h), (r - 2, h), (0.75 * r, h)]
    lid += [(0.7 * r, h + 2), (0.65 * r, h), (0.45 * r, h), (0.4 * r, h + 1.5), (0, h + 1)]
    label = Brand(rng).wrapper(np.pi * r * (1 + depth), h)
    pieces = [([(0, -4), (r + 2, -4), (r + 2, -1), (r, 0)], metal), ([(r, 0), (r, h)], label), (lid, metal)]
    return [lathe(profile, paint, depth=depth, squareness=squareness) for profile, paint in pieces], "none"


def _bottle(rng: Generator) -> Design:
    r, low, high, shoulder, neck, cap = rng.uniform((30, 8, 70, 20, 10, 12), (52, 30, 120, 70, 22, 30))
    depth, squareness = (1.0, 2.0) if rng.random() < 0.4 else rng.uniform((0.45, 2), (0.8, 4))
    colour, cap_colour, top = paint_colour(rng), paint_colour(rng), high + shoulder
    printed, sprayer = rng.random() < 0.75, rng.random() < 0.25
    label = Brand(rng).wrapper(np.pi * r * (1 + depth), high - low) if printed else colour
    upper = rounded([(r, high), (r * rng.uniform(0.9, 1.12), high + 0.5 * shoulder), (neck, top - 8), (neck, top)])
    pieces: list[tuple[ArrayLike, ArrayLike]] = [
        ([(0, 0), (r - 5, 0), (r, 5), (r, low)], colour),
        ([(r, low), (r, high)], label),
        (upper, colour),
    ]
    parts = [lathe(profile, paint, depth=depth, squareness=squareness) for profile, paint in pieces]
    tip = (neck + 2) * rng.choice([1, 1, 0.3])
    parts.append(lathe([(neck + 2, top - 3), (neck + 2, top + cap / 2), (tip, top + cap), (0, top + cap)], cap_colour))
    if sprayer:
        parts.append(tube([(-22, top + cap), (10, top + cap + 4), (42, top + cap)], (10, 13, 6), cap_colour))
        parts.append(tube(rounded([(22, top + cap), (24, top), (36, top - 18)]), (5, 3), cap_colour))
    return parts, "none" if printed or sprayer else "round" if depth == 1 else "half-turn"


def _vessel(rng: Generator) -> Design:
    """A bowl, cup, mug, jug, pan or watering can."""
    bowl = rng.random() < 0.3
    r, h = rng.uniform((65, 25), (90, 65)) if bowl else rng.uniform((38, 70), (55, 140))
    foot, belly = r * (rng.uniform(0.4, 0.6) if bowl else rng.uniform(0.65, 1.1)), r * rng.uniform(0.85, 1.15)
    colour, patterned = paint_colour(rng), rng.random() < 0.3
    paint: ArrayLike = colour
    if patterned:
        paint = decoration((384, 128), rng) if bowl or rng.random() < 0.5 else Brand(rng).wrapper(6 * r, h)
    wall = rounded([(foot, 0), (belly, 0.35 * h), (r, h)])
    inside = np.vstack([wall[-1:], [(r - 2, h + 2)], wall[:0:-1] - (4, 0), [(foot - 5, 5), (0, 4)]])
    parts = [lathe(wall, paint), lathe(inside, 0.85 * (colour if rng.random() < 0.6 else paint_colour(rng)))]
    handle = rng.random() < (0.3 if bowl else 0.7)
    if handle and bowl:
        parts.append(tube([(r - 3, h - 6), (2.1 * r, h + 8)], (4, 6), paint_colour(rng), width=2))
    elif handle:
        grip = arc((-1, 0.56 * h), (rng.uniform(28, 42), 0.3 * h), -90, 90)
        grip[:, 0] += np.interp(grip[:, 1], wall[:, 1], wall[:, 0])
        parts.append(tube(grip, rng.uniform(4, 7), colour, width=1.5))
        if rng.random() < 0.3:
            parts.append(tube([(6 - belly, 0.3 * h), (-r - rng.uniform(35, 75), h)], (11, 5), colour))
    return parts, "none" if handle or patterned else "round"


def _fruit(rng: Generator) -> Design:
    peel = np.array(_PEELS[rng.integers(len(_PEELS))]) * rng.uniform(0.85, 1.08, 3)
    skin = stained(canvas((192, 96), peel), fractal_noise((192, 96), rng, roughness=0.95), rng.uniform(0.03, 0.12))
    if rng.random() < 0.3:
        path = arc((0, 0), (90, rng.uniform(30, 75)), 25, 155, 22)
        long = tube(path, np.array([4, 14, 18, 19, 18, 17, 12, 5, 4]) * rng.uniform(0.8, 1.3), skin)
        return [long.moved(turn=(90, 0, 0))], "none"
    latitude = np.linspace(0, np.pi, 21)
    taper, tall, dimple = rng.uniform((-0.1, 45, 0), (0.4, 72, 14))
    z = -np.cos(latitude) * (tall - dimple * np.cos(latitude) ** 16)
    body = lathe(np.column_stack([50 * np.sin(latitude) * (1 + taper * np.cos(latitude)), z]), skin, segments=32)
    bumps = np.sin(body.vertices @ rng.normal(0, 0.04, (3, 4)) + rng.uniform(0, 6, 4)).sum(axis=1, keepdims=True)
    vertices = body.vertices * (1 + 0.02 * bumps)
    body = replace(body, vertices=vertices, colours=body.colours * (0.92 + bumps * rng.uniform(-0.04, 0.04, 3)))
    stalk = tube(rounded([(0, z[-1] - 4), (1, z[-1] + 12), (8, z[-1] + 22)], 1), 2.5, (35, 65, 80))
    return [part.moved(turn=(0, 80 * (tall > 62), 0)) for part in (body, stalk)], "none"


def _tool(rng: Generator) -> Design:
    """Lying flat: a screwdriver, mallet, spatula, pair of scissors or pliers."""
    colour, metal = paint_colour(rng), _STEEL * rng.uniform(0.4, 1.1) if rng.random() < 0.7 else paint_colour(rng)
    length, thick, kind = rng.uniform(70, 110), rng.uniform(9, 17), rng.integers(5)
    handle = tube(np.linspace((-length, 0), (0, 0), 12), thick * rng.uniform(0.75, 1.1, 5), colour)
    parts = [handle, tube([(0, 0), (80, 0)], rng.uniform(3, 6), metal)]
    if kind == 0:
        parts.append(tube([(-12, 0), (6, 0)], 1.05 * thick, paint_colour(rng)))
    elif kind == 1:
        parts.append(tube(np.linspace((80, -35), (80, 42), 6), rng.uniform(7, 20, 3), metal))
    elif kind == 2:
        parts.append(ball((rng.uniform(30, 50), 5, rng.uniform(18, 36)), metal).moved((90, 0, 0)))
    else:
        parts, spread = [], rng.uniform(16, 30)
        for side in (-1, 1):
            bow: Floats = arc((-62, side * spread), (rng.uniform(22, 32), spread - 3), 0, 360, 20)
            grip = bow if kind == 3 else rounded([(-8, side * 4), (-45, side * 1.4 * spread), (-length, side * spread)])
            jaw = [(-42, side * 0.6 * spread), (0, 0), (length * (1 if kind == 3 else 0.5), -side * 9)]
            parts += [tube(grip, thick / 2, colour), tube(jaw, (5, 10, 2), metal, width=0.4)]
    return [part.moved(turn=(90, 0, 0)) for part in parts], "none"


def _blocks(rng: Generator) -> Design:
    """A toy of hard-edged pieces, perhaps on wheels."""
    colours = [paint_colour(rng) for _ in range(rng.integers(1, 4))]
    base = rng.uniform((90, 45, 18), (160, 90, 55))
    parts = box(base, [decoration((160, 96), rng) if rng.random() < 0.2 else colours[0]], rng.uniform(1, 10))
    for _ in range(rng.integers(1, 5)):
        size, colour = rng.uniform(0.25, 0.75, 3) * (base[0], base[1], 80), colours[rng.integers(len(colours))]
        peg = [(size[1] / 2, -size[2] / 2), *[(size[1] / 2, size[2] / 2)] * 2, (0, size[2] / 2)]
        piece = box(size, [colour], rng.uniform(1, 8)) if rng.random() < 0.6 else [lathe(peg, colour, segments=24)]
        place = (*(rng.uniform(-0.5, 0.5, 2) * (base - size)[:2]), (base[2] + size[2]) / 2 - 3)
        parts += [side.moved(place) for side in piece]
    if rng.random() < 0.4:
        wheel = ball((20, 8, 20), paint_colour(rng))
        parts += [wheel.moved(base * (x, y, -0.4)) for x in (-0.3, 0.3) for y in (-0.55, 0.55)]
    return parts, "none"


_KINDS: dict[str, tuple[Callable[[Generator], Design], float]] = {
    "packet": (_packet, 0.17),
    "tin": (_tin, 0.12),
    "bottle": (_bottle, 0.13),
    "vessel": (_vessel, 0.12),
    "fruit": (_fruit, 0.06),
    "tool": (_tool, 0.08),
    "blocks": (_blocks, 0.06),
    "figure": (figure, 0.12),
    "appliance": (appliance, 0.06),
    "part": (plastic_part, 0.08),
}
