"""The simulator's named objects: printed and plain, dark and white, thin and nearly symmetric."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from simulators.objects.prints import Brand
from simulators.objects.sculpt import Lump, sculpt
from simulators.objects.shapes import arc, ball, box, combine, lathe, rounded, tube
from simulators.patterns import canvas, fill, rectangle, write
from simulators.render.mesh import Mesh, Symmetry

WHITE, BLACK, SLATE, STEEL = (236, 238, 240), (30, 29, 28), (84, 76, 70), (186, 180, 174)
RED, ORANGE, YELLOW = (42, 44, 205), (30, 125, 245), (45, 205, 248)
GREEN, TEAL, BLUE, WOOD = (70, 150, 52), (150, 140, 20), (170, 84, 28), (92, 150, 200)


def _mug() -> list[Mesh]:
    glaze = canvas((640, 240), BLUE)
    x = np.linspace(0, 640, 80)
    for level, colour in ((165, (215, 170, 80)), (195, WHITE)):
        fill(glaze, [*zip(x, level + 12 * np.sin(x * np.pi / 64 + level), strict=True), (640, 240), (0, 240)], colour)
    fill(glaze, arc((70, 75), (38, 38), 0, 360, 40), YELLOW)
    write(glaze, "AHOY", (235, 45, 170, 70), WHITE, weight=5)
    fill(glaze, [(500, 135), (600, 135), (582, 165), (515, 165)], RED)
    fill(glaze, [(545, 25), (595, 127), (545, 127)], WHITE)
    fill(glaze, [(538, 50), (538, 127), (502, 127)], ORANGE)
    inside = [(44, 98), (43, 100), (41, 100), (40, 98), (39, 14), (34, 8), (0, 8)]
    wall = lathe([(0, 0), (38, 0), (42, 3), (43, 6)], WHITE), lathe([(43, 6), (44, 98)], glaze), lathe(inside, WHITE)
    return [*wall, tube(arc((42, 53), (33, 30), -90, 90), 5, WHITE, width=1.6)]


def _cereal() -> list[Mesh]:
    brand = Brand(np.random.default_rng(4), "CRUNCH", [YELLOW, RED, ORANGE])
    return box((125, 48, 170), brand.carton(125, 48, 170))


def _can() -> list[Mesh]:
    label = Brand(np.random.default_rng(12), "Tomato", [RED, WHITE, GREEN]).wrapper(330, 135)
    lid = [(52, 140), (54, 141), (54, 145), (51, 145), (50, 140), (50, 140), (40, 140), (37, 142), (34, 140), (0, 140)]
    ring = tube(arc((0, 0), (14, 10), 0, 360, 18), 2, STEEL).moved((18, 0, 143), (90, 0, 0))
    foot = lathe([(0, 0), (54, 0), (54, 4), (52, 5)], STEEL)
    return [foot, lathe([(52, 5), (52, 140)], label), lathe(lid, STEEL), ring]


def _bottle() -> list[Mesh]:
    label = Brand(np.random.default_rng(7), "Minty", [WHITE, TEAL, (160, 215, 130)]).wrapper(220, 90)
    shoulder = rounded([(44, 108), (44, 135), (16, 155), (14, 168)])
    body: list[tuple[ArrayLike, ArrayLike]] = [
        ([(0, 0), (38, 0), (43, 4), (44, 18)], TEAL),
        ([(44, 18), (44, 108)], label),
        (shoulder, TEAL),
    ]
    pump = [lathe([(15, 164), (15, 180), (15, 180), (5, 181), (5, 198), (0, 198)], WHITE)]
    pump.append(tube(rounded([(-12, 200), (28, 201), (38, 192)]), (7, 4), WHITE))
    return [*(lathe(profile, paint, depth=0.6, squareness=2.6) for profile, paint in body), *pump]


def _duck() -> list[Mesh]:
    lumps = [
        Lump((-14, 0, 0), 38, YELLOW, core=(20, 6, 0)),
        Lump((-40, 0, 8), 26, YELLOW, (-78, 0, 40), 7),
        Lump((26, 0, 58), 30, YELLOW),
        Lump((50, 0, 52), 8, ORANGE, (68, 0, 53), 5, core=(0, 8, 0)),
        *(Lump((4, 36 * side, 4), 17, YELLOW, (-38, 40 * side, 18), 8) for side in (-1, 1)),
    ]
    return [sculpt(lumps, 9), *(ball((5, 5, 6), BLACK).moved((44, 17 * side, 69)) for side in (-1, 1))]


def _teapot() -> list[Mesh]:
    body = rounded([(0, 0), (36, 0), (38, 4), (62, 22), (62, 62), (34, 86), (32, 88)])
    lid = rounded([(35, 87), (34, 92), (10, 99), (4, 102), (11, 110), (8, 117), (0, 117)])
    spout = tube(rounded([(50, 28), (78, 34), (82, 70), (100, 84)]), (15, 9, 6), WHITE)
    return [lathe(body, WHITE), lathe(lid, WHITE), spout, tube(arc((-54, 48), (38, 27), 70, 285), 5.5, WHITE)]


def _camera() -> list[Mesh]:
    front, back = canvas((260, 160), BLACK), canvas((260, 160), BLACK)
    write(front, "LUMA", (16, 16, 62, 18), STEEL)
    fill(back, rectangle(18, 28, 165, 112), (74, 58, 44))
    for y in (45, 85, 125):
        fill(back, arc((222, y), (11, 11), 0, 360), 95)
    barrel = [(33, 0), (33, 30), (33, 30), (30, 31), (30, 48), (30, 48), (25, 48), (23, 42)]
    lens = [lathe(barrel, 40), lathe([(23, 42), (14, 46), (0, 47)], (80, 42, 30)), lathe([(34, 20), (34, 23)], RED)]
    knob = [(10, 0), (10, 8), (10, 8), (0, 8)]
    return [
        *box((130, 44, 80), [front, back, BLACK, BLACK, 44, BLACK], bevel=7),
        *(part.moved((12, -20, -2), (90, 0, 0)) for part in lens),
        *(side.moved((12, 0, 45)) for side in box((42, 38, 22), [38], bevel=6)),
        *(side.moved((-49, -22, -8)) for side in box((28, 26, 60), [24], bevel=11)),
        lathe(knob, STEEL).moved((-44, 0, 40)),
        lathe(knob, 56).moved((50, 0, 40)),
    ]


def _hammer() -> list[Mesh]:
    parts = [
        tube([(-30, 0), (84, 0)], 6, WOOD, width=1.25),
        tube(np.linspace((-105, 0), (-25, 0), 8), (9, 10, 8.5, 9, 7.5), RED, width=1.2),
        tube([(80, y) for y in (-40, -28, -24, -14, -10, 12)], (12, 12, 8, 8, 11, 11), STEEL),
        tube(rounded([(80, 10), (79, 32), (62, 50)]), (11, 7, 1.5), STEEL),
    ]
    return [part.moved(turn=(90, 0, 0)) for part in parts]


def _drill() -> list[Mesh]:
    lumps = [
        Lump((-48, 0, 62), 25, GREEN, (28, 0, 62), 22),
        Lump((46, 0, 62), 15, SLATE, (74, 0, 62), 10),
        Lump((-20, 0, 40), 15, GREEN, (-34, 0, -38), 14, core=(3, 0, 0)),
        Lump((-34, 0, 18), 11, SLATE, (-42, 0, -26), 11),
        Lump((-20, 0, -58), 7, SLATE, core=(34, 20, 9)),
        Lump((4, 0, 24), 6, RED, core=(3, 1, 6)),
        *(Lump((x, 27 * side, 62), 4, SLATE, core=(0, 0, 8), carve=True) for x in (-50, -34) for side in (-1, 1)),
    ]
    return [sculpt(lumps, 6), tube([(78, 62), (118, 62)], 2.6, STEEL)]


def _rocket() -> list[Mesh]:
    hull = canvas((400, 260), WHITE)
    hull[:70], hull[225:] = RED, RED
    for radius, colour in ((25, STEEL), (18, BLUE)):
        fill(hull, arc((200, 120), (1.3 * radius, radius), 0, 360, 30), colour)
    fin = tube(rounded([(22, 62), (54, 40), (58, -8)]), (17, 12, 3), BLUE, width=0.25)
    body = lathe(rounded([(0, 12), (20, 12), (24, 18), (44, 85), (26, 160), (0, 195)]), hull)
    return [body, *(fin.moved(turn=(0, 0, angle)) for angle in (45, 135, 225, 315))]


def _brick() -> list[Mesh]:
    stud = lathe([(12, 0), (12, 8), (11, 9), (0, 9)], RED, segments=20)
    return [*box((160, 80, 48), [RED]), *(stud.moved((x, y, 24)) for x in (-60, -20, 20, 60) for y in (-20, 20))]


def _vase() -> list[Mesh]:
    glaze = canvas((8, 200), (60, 96, 186))
    glaze[88:96], glaze[104:132], glaze[140:148] = (170, 214, 232), (52, 46, 44), (170, 214, 232)
    outside = rounded([(0, 0), (30, 0), (32, 6), (70, 80), (20, 128), (20, 155), (34, 172)])
    return [lathe(outside, glaze), lathe([(34, 172), (30, 173), (17, 150), (0, 120)], (40, 60, 120))]


_RECIPES: dict[str, tuple[Callable[[], list[Mesh]], float, Symmetry]] = {  # parts, gloss, symmetry
    "mug": (_mug, 0.35, "none"),
    "cereal": (_cereal, 0.05, "none"),
    "can": (_can, 0.25, "none"),
    "bottle": (_bottle, 0.25, "none"),
    "duck": (_duck, 0.25, "none"),
    "teapot": (_teapot, 0.2, "none"),
    "camera": (_camera, 0.22, "none"),
    "hammer": (_hammer, 0.3, "none"),
    "drill": (_drill, 0.18, "none"),
    "rocket": (_rocket, 0.3, "none"),
    "brick": (_brick, 0.25, "half-turn"),
    "vase": (_vase, 0.3, "round"),
}
BUILT_IN = tuple(_RECIPES)


@cache
def built_in_object(name: str) -> Mesh:
    parts, gloss, symmetry = _RECIPES[name]
    return replace(combine(parts()).fitted(210.0), gloss=gloss).named(name, symmetry)
