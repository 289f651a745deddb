"""Changed copies of an object: the same one as it really is, and others that resemble it."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from simulators.objects.prints import Brand, decoration
from simulators.patterns import fractal_noise, paint_colour
from simulators.render import Mesh, training_view
from simulators.render.flaws import colour_change
from simulators.render.mesh import unit
from viewsphere_core.frame import Image
from viewsphere_core.geometry import Floats


def main_colour(mesh: Mesh) -> Floats:
    image, coverage = training_view(mesh, 30, 35, 3, size=48)
    pixels = image[coverage > 0.5 * coverage.max()].astype(np.float64)
    return 1.15 * pixels[(np.linalg.norm(pixels[:, None] - pixels, axis=2) < 30).sum(axis=1).argmax()]


def worn(mesh: Mesh, rng: Generator) -> Mesh:
    """With the grain, stains and streaks that real things have, and which tell their sides apart."""
    texture = np.full((256, 256, 3), 255, np.uint8) if mesh.texture is None else mesh.texture
    noise = fractal_noise(texture.shape[1::-1], rng, roughness=rng.uniform(0.7, 1.1), stretch=rng.choice([1, 1, 4]))
    shade = np.exp(rng.uniform(0.03, 0.2) * (noise - 0.5))[..., None]
    return replace(mesh, texture=np.minimum(texture * shade, 255).astype(np.uint8))


def bent(mesh: Mesh, millimetres: float, rng: Generator) -> Mesh:
    return replace(mesh, vertices=mesh.vertices + _waves(mesh, 0.03, rng) @ rng.normal(0, millimetres, (6, 3)))


def slimmed(mesh: Mesh, rng: Generator) -> Mesh:
    """Long or flat, as pens, tools and plates are; and a long one perhaps curved."""
    axis, shares = int(np.ptp(mesh.vertices, axis=0).argmax()), np.ones(3)
    if mesh.symmetry == "round":
        shares[:2] = rng.choice([rng.uniform(0.15, 0.5), 3.0], p=[0.7, 0.3])
    else:
        shares[np.arange(3) != axis] = rng.uniform(0.15, 0.5) * np.exp(rng.normal(0, 0.3, 2))
    vertices, symmetry = mesh.vertices * shares, mesh.symmetry
    if rng.random() < 0.3:
        vertices[:, axis - 1] += vertices[:, axis] ** 2 * rng.uniform(0.2, 0.6) / vertices[:, axis].max()
        symmetry = "none"
    return replace(mesh, vertices=vertices, normals=unit(mesh.normals / shares), symmetry=symmetry).fitted(
        mesh.diameter
    )


def scanned(mesh: Mesh, rng: Generator) -> Mesh:
    """As a cheap scanner gives it: lumpy, with a blurred print, and with the light of that day baked in."""
    blotches = np.exp(
        _waves(mesh, rng.uniform(0.02, 0.12), rng) @ (rng.normal(0, 0.06, (6, 1)) + rng.normal(0, 0.015, (6, 3)))
    )
    baked = np.exp(mesh.normals @ (rng.normal(0, 0.1, (3, 1)) + np.c_[[0, 0, 0.15]]))
    texture: NDArray | None = (
        mesh.texture if mesh.texture is None else cv2.GaussianBlur(mesh.texture, (0, 0), rng.uniform(0.3, 2.5))
    )
    return replace(bent(mesh, 0.6, rng), colours=mesh.colours * blotches * baked, texture=texture, gloss=0.15)


def marred(mesh: Mesh, rng: Generator) -> Mesh:
    """With the seams, streaks, shadows and highlights that a scanner leaves in a texture, and the real thing lacks."""
    texture = np.full((256, 256, 3), 255, np.uint8) if mesh.texture is None else mesh.texture
    size = texture.shape[1::-1]
    patches = fractal_noise(size, rng, roughness=rng.uniform(0.4, 0.7), stretch=rng.choice([1, 4]))
    streaks = fractal_noise(size, rng, roughness=1.0, stretch=rng.choice([0.15, 1, 8]))
    flaws = rng.uniform(0.02, 0.14) * np.tanh(12 * patches) + 0.15 * rng.random() ** 2 * streaks
    shade = np.exp(flaws[..., None] * (1 + rng.normal(0, 0.25, 3)) - flaws.std())
    facing = mesh.normals @ unit(rng.normal(size=(3, 3))).T
    colours = mesh.colours * np.exp(np.tanh(8 * facing[:, :2] - rng.normal(0, 2, 2)) @ rng.normal(0, 0.09, (2, 1)))
    colours += rng.uniform(0, 0.4) * (255 - colours) * np.maximum(facing[:, 2:], 0) ** 12
    return replace(mesh, colours=colours, texture=np.minimum(texture * shade, 255).astype(np.uint8))


def repainted(mesh: Mesh, colour: Floats, rng: Generator) -> Mesh:
    paint = np.clip(colour * np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.05, 3)), 0, 255)
    plain = replace(mesh, colours=paint * (1 + 0.03 * rng.normal(size=(len(mesh.colours), 1))), texture=None)
    return worn(plain, rng) if rng.random() < 0.3 else plain


def mirrored(mesh: Mesh) -> Mesh:
    flip = np.array([-1.0, 1.0, 1.0])
    return replace(mesh, vertices=mesh.vertices * flip, normals=mesh.normals * flip, faces=mesh.faces[:, ::-1].copy())


def twin(mesh: Mesh, rng: Generator) -> Mesh:
    """The same shape in another colour, with one part in another colour, or with another print."""
    texture: Image = np.full((8, 8, 3), 255, np.uint8) if mesh.texture is None else mesh.texture
    kind = rng.integers(6)
    if kind == 0:
        return repainted(mesh, paint_colour(rng), rng)
    if kind == 1:
        turn = colour_change(rng.uniform(45, 315), 1.0)
        return replace(
            mesh, colours=np.clip(mesh.colours @ turn.T, 0, 255), texture=np.asarray(cv2.transform(texture, turn))
        )
    printed = (mesh.colours > 254).all(axis=1)
    if kind == 2 or printed.mean() < 0.05:
        part = (abs(mesh.colours - mesh.colours[rng.integers(len(mesh.colours))]) < 12).all(axis=1)
        return replace(mesh, colours=np.where(part[:, None], paint_colour(rng), mesh.colours))
    if kind == 3:
        return mirrored(mesh)
    rows = (len(texture) * np.array([mesh.uv[printed, 1].min(), mesh.uv[printed, 1].max()])).astype(int)
    other = decoration((256, 256), rng) if kind == 4 else np.vstack([Brand(rng).wrapper(200, 100) for _ in range(3)])
    fresh = cv2.resize(other, (texture.shape[1], max(rows[1] - rows[0], 1))).astype(np.float32)
    reprinted = texture.copy()
    old = reprinted[rows[0] :][: len(fresh)]
    old[:] = np.clip(fresh + rng.integers(2) * (old.mean(axis=(0, 1)) - fresh.mean(axis=(0, 1))), 0, 255)
    return replace(mesh, texture=reprinted)


def _waves(mesh: Mesh, frequency: float, rng: Generator) -> Floats:
    return np.sin(mesh.vertices @ rng.normal(0, frequency, (3, 6)) + rng.uniform(0, 7, 6))
