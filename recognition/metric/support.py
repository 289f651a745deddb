"""What a table adds to a pose: an object that rests on it touches it, and mostly lies flat on it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recognition.metric.solid import Estimate, Solid
from viewsphere_core.geometry import Floats, cross_matrix, facing

TIPPING = np.radians(12)  # how far from a pose its position of rest is sought
LEAST_FOOTPRINT = 0.1  # of its radius, each way; with less it may roll
MESH_BASE, CARVED_BASE = 0.003, 0.015  # of its radius: how well a solid's underside is known
LEVEL = np.radians(1.5)  # and its tilt
RESTS = 9.0  # the squared deviations at which an object is as likely to stand on something else
LARGE_BY_TABLE = 1.3  # standard deviations; parts often lie on something thin
LEAST_SHARING = 3
_GRID = np.mgrid[-1:1:7j, -1:1:7j].reshape(2, -1).T
_RING = np.column_stack([np.cos(np.arange(12) * np.pi / 6), np.sin(np.arange(12) * np.pi / 6)])


class Plane(NamedTuple):
    """The points X with `up @ X == level`."""

    up: Floats
    level: float


class Contact(NamedTuple):
    """How a pose fails to rest on a plane: its gap, and if it has a flat place to lie on, two angles."""

    misses: Floats
    by_pose: Floats  # their slopes, by a change of the pose
    by_plane: Floats  # and by two tilts of the plane and its rise
    covariance: Floats  # of the misses of an object that does rest

    @property
    def surprise(self) -> float:
        return float(self.misses @ np.linalg.solve(self.covariance, self.misses))

    def after(self, step: Floats) -> "Contact":
        """With the plane moved a little."""
        return self._replace(misses=self.misses + self.by_plane @ step)


def on_table(solid: Solid, estimate: Estimate, table: Plane) -> Estimate:
    return _rested(estimate, _contact(solid, estimate, table))


def _rested(estimate: Estimate, contact: Contact) -> Estimate:
    """Unchanged if the picture shows that the object does not lie there."""
    if contact.surprise > RESTS:
        return estimate
    return estimate.updated(contact.misses, contact.by_pose, contact.covariance, LARGE_BY_TABLE)


def on_shared_plane(solids: Sequence[Solid], estimates: Sequence[Estimate]) -> list[Estimate]:
    """If several objects stand on one plane as they were taught, each pins the others.

    The plane is found by reweighted least squares. It is only likely, so it narrows no covariance.
    """
    ups = np.array([each.turn[:, 2] for each in estimates]).reshape(-1, 3)
    alike = ups @ ups.T > np.cos(TIPPING)
    if len(ups) < LEAST_SHARING or alike.sum(axis=1).max() < LEAST_SHARING:
        return list(estimates)
    members = np.flatnonzero(alike[alike.sum(axis=1).argmax()]).tolist()
    up = ups[members].sum(axis=0) / np.linalg.norm(ups[members].sum(axis=0))
    lows = [estimates[k].place @ up + (solids[k].extremes @ (up @ estimates[k].turn)).min() for k in members]
    plane = Plane(up, float(np.median(lows)))
    contacts, step = [_contact(solids[k], estimates[k], plane) for k in members], np.zeros(3)
    weights = [np.linalg.solve(each.covariance, each.by_plane).T for each in contacts]
    for _ in range(4):
        normal, pull = 1e-9 * np.eye(3), np.zeros(3)
        for contact, weight in zip(contacts, weights, strict=True):
            share = 1 / (1 + contact.after(step).surprise / RESTS) ** 2
            normal, pull = normal + share * weight @ contact.by_plane, pull - share * weight @ contact.misses
        step[:] = np.linalg.solve(normal, pull)
    results, contacts = list(estimates), [each.after(step) for each in contacts]
    if sum(each.surprise < RESTS for each in contacts) >= LEAST_SHARING:
        for k, contact in zip(members, contacts, strict=True):
            rested, own = _rested(estimates[k], contact), estimates[k].covariance
            # In each direction, its position keeps the wider of the two covariances.
            values, vectors = np.linalg.eigh(rested.covariance[:3, :3] - own[:3, :3])
            wider = own + np.pad(vectors * values.clip(0) @ vectors.T, (0, 3))
            results[k] = rested._replace(covariance=wider)
    return results


def _contact(solid: Solid, estimate: Estimate, plane: Plane) -> Contact:
    (turn, place, covariance), up, along = estimate, plane.up, facing(-plane.up)[:2]
    flat = _position_of_rest(solid, up @ turn, along @ turn)
    heights = solid.extremes @ (up @ turn if flat is None else flat)
    base = solid.radius * (MESH_BASE if solid.surface.exact else CARVED_BASE)
    misses, noise = [up @ place + heights.min() - plane.level], [base]
    arm = turn @ solid.extremes[heights.argmin()] * (flat is None)
    by_pose, by_plane = [[*up, *cross_matrix(arm) @ up]], [[*along @ (place + arm), -1]]
    if flat is not None:
        misses, noise = [*misses, *along @ turn @ flat], [base, LEVEL, LEVEL]
        by_pose += [[0, 0, 0, *row] for row in along @ cross_matrix(-up)]
        by_plane += [[-1, 0, 0], [0, -1, 0]]
    slopes = np.array(by_pose)
    return Contact(np.array(misses), slopes, np.array(by_plane), slopes @ covariance @ slopes.T + np.diag(noise) ** 2)


def _position_of_rest(solid: Solid, up: Floats, along: Floats) -> Floats | None:
    """The direction near `up`, in the solid's axes, with which it lies lowest, if it lies steadily so."""
    points, tilt = solid.extremes - solid.centroid, np.zeros(2)

    def heights(tilts: Floats) -> Floats:
        ups = up + tilts @ along
        return -(points @ ups.T).min(axis=0) / np.linalg.norm(ups, axis=1)

    for reach in TIPPING / 3.0 ** np.arange(5):
        tilt = tilt + reach * _GRID[heights(tilt + reach * _GRID).argmin()]
    rise = (heights(tilt + 2 * LEVEL * _RING) - heights(tilt[None])).min() / (2 * LEVEL)
    if rise < LEAST_FOOTPRINT * solid.radius:
        return None
    return (up + tilt @ along) / np.linalg.norm(up + tilt @ along)
