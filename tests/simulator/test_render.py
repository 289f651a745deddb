import cv2
import numpy as np
import pytest

from simulators.objects import load_object
from simulators.objects.shapes import ball, box, combine
from simulators.render import (
    Light,
    Mesh,
    Viewpoint,
    expose,
    filled,
    other_camera,
    render,
    shadow,
    studio_intrinsics,
    training_view,
)
from viewsphere_core.geometry import rotation

SIZE = (256, 256)
FRONTAL = Light((0, 0, -1), diffuse=1.0, ambient=0.0)


def seen_from(azimuth, elevation, roll=0, translation=(0, 0, 700), size=SIZE):
    return Viewpoint(rotation(azimuth, elevation, roll), translation, studio_intrinsics(size), size)


def picture(mesh, viewpoint, light=FRONTAL):
    scene = filled(viewpoint.size, 0)
    render(mesh, viewpoint, [light]).lay_over(scene)
    return scene


def centroid(weights):
    moments = cv2.moments(weights)
    return moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]


@pytest.mark.parametrize("pose", [(0, 0, 0), (70, 35, 0), (200, 80, 40), (310, 10, -120)])
@pytest.mark.parametrize("size", [(256, 256), (641, 479)])
def test_a_point_lands_where_opencv_projects_it(pose, size):
    point, viewpoint = np.array([50.0, -30.0, 40.0]), seen_from(*pose, translation=(5, -8, 700), size=size)
    coverage = render(ball((9, 9, 9), 255).moved(point), viewpoint, []).full_coverage(size)
    turn = cv2.Rodrigues(viewpoint.rotation)[0]
    expected = cv2.projectPoints(point[None], turn, np.array([5.0, -8, 700]), viewpoint.intrinsics.matrix, None)[0]
    assert centroid(coverage) == pytest.approx(expected.ravel(), abs=0.15)


def test_a_textured_sheet_equals_opencvs_perspective_warp():
    texture = cv2.resize(np.random.default_rng(0).integers(0, 255, (8, 8, 3), np.uint8), (128, 128))
    viewpoint = seen_from(30, 50, translation=(0, 0, 650))
    lit_from_above = Light(tuple(viewpoint.rotation[:, 2]), diffuse=1.0, ambient=0.0)
    drawn = picture(Mesh.from_picture(texture, 160, 160), viewpoint, lit_from_above)
    texel_to_mm = np.array([[1.25, 0, -79.375], [0, -1.25, 79.375], [0, 0, 1]])
    plane = viewpoint.intrinsics.matrix @ np.column_stack([viewpoint.rotation[:, :2], viewpoint.translation])
    expected = cv2.warpPerspective(texture, plane @ texel_to_mm, SIZE)
    inside = cv2.erode(expected.max(axis=2), np.ones((5, 5))) > 0
    assert np.abs(drawn - expected)[inside].mean() < 1


@pytest.mark.parametrize("order", [1, -1])
def test_the_nearer_surface_hides_the_farther(order):
    near, far = ball((20, 20, 20), (0, 0, 255)).moved((0, -60, 0)), ball((50, 50, 50), (255, 0, 0)).moved((0, 60, 0))
    drawn = picture(combine([near, far][::order]), seen_from(0, 0))
    assert drawn[128, 128].argmax() == 2
    assert drawn[128, 160].argmax() == 0


def test_a_ball_is_shaded_by_lamberts_law_and_has_smooth_edges_and_no_cracks():
    sphere = ball((80, 80, 80), 200, segments=80)
    matt = Mesh(sphere.vertices, sphere.faces, sphere.normals, sphere.colours, sphere.uv, gloss=0.0)
    layer = render(matt, seen_from(10, 20), [FRONTAL])
    coverage = layer.full_coverage(SIZE)
    assert coverage.sum() == pytest.approx(np.pi * 80**2 / (1 - (80 / 700) ** 2), rel=0.005)
    assert set(np.unique(coverage)) == {0, 0.25, 0.5, 0.75, 1}
    assert coverage[75:181, 75:181].min() == 1
    sideways = (167 - 127.5) * (700 - 70) / 700 / 80
    assert picture(matt, seen_from(10, 20))[128, 167, 0] == pytest.approx(200 * np.sqrt(1 - sideways**2), abs=2)


def test_a_fine_texture_seen_small_turns_grey_and_does_not_flicker():
    checks = (np.indices((1024, 1024)).sum(axis=0) % 2 * 255).astype(np.uint8)
    drawn = picture(Mesh.from_picture(checks, 100, 100), seen_from(17, 90))
    assert np.abs(drawn[110:146, 110:146] - 127.5).max() < 2


@pytest.mark.parametrize("translation", [(2000, 0, 700), (0, -2000, 700), (0, 0, -700)])
def test_an_object_out_of_sight_draws_nothing(translation):
    assert not picture(load_object("mug"), seen_from(0, 30, translation=translation)).any()


def test_a_layer_is_refused_by_a_scene_that_is_too_small():
    with pytest.raises(ValueError, match="does not fit"):
        render(load_object("mug"), seen_from(0, 30), [FRONTAL]).lay_over(filled((100, 100), 0))


def test_the_shadow_falls_away_from_the_lamp():
    cube = combine(box((60, 60, 60), [200]))
    left, right = (shadow(cube, seen_from(40, 90), Light((x, 0, -1)), 0.5).full_coverage(SIZE) for x in (-1, 1))
    assert centroid(left)[0] > 150 > 105 > centroid(right)[0]
    assert left.max() == pytest.approx(0.5, abs=0.01)


def test_noise_has_the_spread_asked_for_and_is_new_in_every_picture():
    rng = np.random.default_rng(0)
    first, second = (expose(filled(SIZE, 100), rng, noise=4).astype(float) for _ in range(2))
    assert (first.mean(), first.std()) == pytest.approx((100, 4), abs=0.1)
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.02


def test_another_camera_changes_the_colours_but_moves_nothing():
    image, _ = training_view(load_object("cereal"), 20, 30)
    other = other_camera(image, np.random.default_rng(1))
    shift, _ = cv2.phaseCorrelate(image.mean(axis=2), other.mean(axis=2))
    assert np.abs(other.astype(int) - image).mean() > 3
    assert np.abs(shift).max() < 0.2
