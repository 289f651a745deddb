"""A video of objects that drift and turn, come and go, with the truth of every frame."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice

import numpy as np

from simulators.patterns import Size, canvas, fractal_noise, stained
from simulators.render import Mesh, expose
from simulators.scenes.backgrounds import background
from simulators.scenes.stage import Placement, Scene, Stage, room_light, stranger
from viewsphere_core.geometry import Floats

_SLIDE_S = 0.3  # the time it takes to come in from the edge, or to go


@dataclass(frozen=True)
class Actor:
    """An object's part in a video. Times are seconds from the start."""

    mesh: Mesh
    enters: float = -math.inf  # it starts to slide in from above
    leaves: float = math.inf  # it has slid out
    hidden: tuple[float, float] | None = None  # a card covers all of it
    speed: float = 1.0  # 0 stands still; 1 turns by 25 to 45 degrees a second


def video(
    actors: Sequence[Actor | Mesh],
    frames: int | None = None,
    *,
    fps: float = 30.0,
    size: Size = (640, 480),
    training_size: int = 256,
    strangers: int = 4,
    seed: int = 0,
) -> Iterator[Scene]:
    """Frames without end, unless their number is given. An object outside the picture is not in the truth."""
    rng = np.random.default_rng(seed)
    cast = [actor if isinstance(actor, Actor) else Actor(actor) for actor in actors]
    lights, still = [room_light(rng, 0.15, 0.05)], Stage(background(size, rng), training_size)
    for _ in range(strangers):
        mesh, (x, y) = stranger(rng), rng.random(2) * size
        scale = still.scale_for(mesh, min(size) * rng.uniform(0.2, 0.35))
        still.add(mesh, Placement(rng.uniform(0, 360), rng.uniform(15, 60), x, y, 0, scale), lights)
    paper = stained(canvas((128, 128), (120, 160, 190)), fractal_noise((128, 128), rng, roughness=0.9), 0.06)
    card = Mesh.from_picture(paper, 200, 200)
    columns = max(math.ceil(math.sqrt(len(cast) * size[0] / size[1])), 1)
    cell = np.array(size) / (min(columns, len(cast)) or 1, math.ceil(len(cast) / columns) or 1)
    pixels = min(0.8 * cell.min(), 0.42 * min(size))
    habits = rng.random((len(cast), 7))

    for frame in islice(count(), frames):
        stage, now = Stage(still.picture.copy(), training_size), frame / fps
        for number, actor in enumerate(cast):
            home = (np.array([number % columns, number // columns]) + 0.5) * cell
            outside = 1 - min(now - actor.enters, actor.leaves - now, _SLIDE_S) / _SLIDE_S
            if outside < 1:
                home[1] -= outside**2 * (home[1] + cell[1] / 2 + pixels / 2)
                scale = stage.scale_for(actor.mesh, pixels)
                pose = _wandering(now * actor.speed, habits[number], home, 0.4 * (cell - pixels), scale)
                stage.add(actor.mesh, pose, lights, known=True)
                if actor.hidden and actor.hidden[0] <= now < actor.hidden[1]:
                    stage.add(card, Placement(0, 90, pose.x, pose.y, 0, pose.scale * actor.mesh.diameter / 190), lights)
        yield Scene(expose(stage.picture, rng, 2.5, 0.5), stage.truth())


def _wandering(time: float, habit: Floats, home: Floats, reach: Floats, scale: float) -> Placement:
    right, down, nod, lean, zoom = np.sin(time * (0.4 + 0.5 * habit[:5]) + 40 * habit[:5])
    azimuth = 360 * habit[5] + time * math.copysign(25 + 20 * habit[6], habit[5] - 0.5)
    x, y = home + reach * (right, down)
    return Placement(azimuth, 38 + 20 * nod, x, y, 30 * lean, scale * (0.9 + 0.1 * zoom))
