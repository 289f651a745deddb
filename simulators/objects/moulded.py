"""Generated objects of moulded plastic, in one or two colours, which only their shape tells apart."""

import numpy as np
from numpy.random import Generator

from simulators.objects.sculpt import Lump, sculpt
from simulators.objects.shapes import ball
from simulators.patterns import paint_colour
from simulators.render.mesh import Mesh, Symmetry
from viewsphere_core.geometry import Floats


def figure(rng: Generator) -> tuple[list[Mesh], Symmetry]:
    """An animal that stands on four legs, sits upright or swims."""
    coat, trim = _two_colours(rng)
    stance = rng.choice(["stands", "sits", "swims"])
    girth, length, skull = rng.uniform((22, 15, 18), (38, 40, 30))
    rump, chest = ((-8, 0, -length), (4, 0, length)) if stance == "sits" else ((-length, 0, 0), (length, 0, 4))
    head = np.add(chest, (rng.uniform(5, 35), rng.uniform(-8, 8), girth + rng.uniform(0, 28)))
    heading = rng.normal(0, 0.4)
    ahead, aside = np.array([np.cos(heading), np.sin(heading), 0]), np.array([-np.sin(heading), np.cos(heading), 0])
    snout, tail = head + ahead * skull * rng.uniform(0.9, 1.7) - (0, 0, 6), rng.uniform((-65, -20, -10), (-35, 20, 65))
    lumps = [
        Lump(rump, girth, coat, chest, girth * rng.uniform(0.7, 1.1)),
        Lump(chest, 0.55 * girth, coat, tuple(head), 0.55 * skull),
        Lump(tuple(head), skull, coat),
        Lump(tuple(head + ahead * skull / 2), 0.55 * skull, trim, tuple(snout), rng.uniform(5, 11)),
        Lump(rump, rng.uniform(8, 18), coat, tuple(rump + tail), 6),
    ]
    ear, leg, limb = rng.uniform((0.9, 25, 8), (2, 50, 14))
    eyes = []
    for side in (-1, 1):
        tip = head + skull * (0.75 * side * aside + (0, 0, ear))
        if ear > 1.15:
            lumps.append(Lump(tuple(head + 0.55 * side * skull * aside), 10, coat, tuple(tip), 5))
        for joint in (rump, chest):
            hip = np.add(joint, (0, 0.65 * side * girth, -6))
            reach = {"stands": (0, 4 * side, -girth / 2 - leg), "sits": (leg, 10 * side, -16), "swims": (-25, side, 10)}
            lumps.append(
                Lump(tuple(hip), 1.3 * limb, coat, tuple(hip + reach[stance] + rng.normal(0, (6, 2, 1))), limb)
            )
        eyes.append(
            ball((4, 4, 4), 25, segments=8).moved(head + skull * (0.75 * ahead + 0.5 * side * aside + (0, 0, 0.4)))
        )
    return [sculpt(lumps, rng.uniform(5, 14)), *(eyes if rng.random() < 0.5 else [])], "none"


def appliance(rng: Generator) -> tuple[list[Mesh], Symmetry]:
    """A barrel on a grip and a foot, like a drill, a hair dryer or a mixer."""
    shell, trim = _two_colours(rng)
    barrel, length, height, lean, nose = rng.uniform((16, 25, 60, -25, 20), (30, 55, 110, 15, 55))
    lumps = [
        Lump((-length, 0, height), barrel, shell, (length, 0, height), barrel * rng.uniform(0.7, 1.1)),
        Lump((length + 10, 0, height), 0.6 * barrel, trim, (length + 10 + nose, 0, height), rng.uniform(5, 14)),
        Lump((-10, 0, height), 15, shell, (lean - 10, 0, 10), rng.uniform(11, 17), core=(3, 0, 0)),
        Lump((lean, 0, 0), 7, (shell, trim)[rng.integers(2)], core=tuple(rng.uniform((15, 10, 1), (45, 28, 14)))),
        Lump((14, 0, height - barrel - 10), 6, trim, core=(3, 1, 5)),
    ]
    if rng.random() < 0.4:
        lumps.append(Lump((length, 0, height), 8, shell, (lean + 25, 0, 5)))
    mesh = sculpt(lumps, rng.uniform(4, 10))
    return [mesh.moved(turn=(90 * (rng.random() < 0.3), 0, 0))], "none"


def plastic_part(rng: Generator) -> tuple[list[Mesh], Symmetry]:
    """A housing with bosses, levers and hollows, or a tray with rows of domes."""
    shell, trim = _two_colours(rng)
    core = rng.uniform((35, 18, 3), (70, 45, 24))
    lumps = [Lump((0, 0, 0), rng.uniform(5, 14), shell, core=tuple(core))]
    if rng.random() < 0.25:
        count, dome = rng.integers(2, 5), rng.uniform(12, 18)
        places = [(x, y) for x in np.linspace(-0.8, 0.8, count) * core[0] for y in (-0.6 * core[1], 0.6 * core[1])]
        lumps += [Lump((x, y, core[2]), dome, shell, (x, y, core[2] + 22), 0.6 * dome) for x, y in places]
        return [sculpt(lumps, 5)], "half-turn"
    for _ in range(rng.integers(2, 6)):
        start, colour = core * (*rng.uniform(-1, 1, 2), 1), trim if rng.random() < 0.4 else shell
        if rng.random() < 0.5:
            lumps.append(Lump(tuple(start), rng.uniform(5, 10), colour, core=tuple(rng.uniform(2, (30, 22, 26)))))
        else:
            end = start + rng.uniform((-50, -30, 5), (50, 30, 50))
            lumps.append(Lump(tuple(start), rng.uniform(6, 14), colour, tuple(end), core=(0, rng.uniform(0, 18), 0)))
    for _ in range(rng.integers(4)):
        hollow = tuple(rng.uniform(0, (18, 10, 30)))
        lumps.append(Lump(tuple(core * rng.uniform(-1, 1, 3)), rng.uniform(7, 13), shell, core=hollow, carve=True))
    return [sculpt(lumps, rng.uniform(3, 9))], "none"


def _two_colours(rng: Generator) -> tuple[Floats, Floats]:
    """More often than not, the same one twice."""
    main = paint_colour(rng)
    return main, main if rng.random() < 0.55 else paint_colour(rng)
