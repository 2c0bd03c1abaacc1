import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import arrays
from PIL import Image
from support import public_data

from synlf_core.datasets import fill_unknown, open_rgbd
from synlf_core.errors import SynLFError
from synlf_core.io.images import write_image

SAMPLES = public_data.ROOT / "rgbd"
DEPTH_MM = (500 + np.arange(20 * 30).reshape(20, 30)).astype(np.uint16)
METRES = DEPTH_MM / 1000


def colour(path, mode="RGB"):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (30, 20), (188, 0, 255)).convert(mode).save(path)


@pytest.mark.parametrize("name", ["a.npz", "a_depth.npz", "a_depth.png", "a.depth.png", "a-Depth.PNG"])
def test_each_form_of_depth_gives_metres_and_nan(tmp_path, name):
    colour(tmp_path / "a.png")
    if name.endswith("npz"):
        stored = METRES.copy()
        stored[0, :4] = 0, np.nan, np.inf, -1
        np.savez_compressed(tmp_path / name, depth=stored[..., None])
    else:
        stored = DEPTH_MM.copy()
        stored[0, :4] = 0, 0, 65535, 0
        Image.fromarray(stored).save(tmp_path / name)
    (frame,) = open_rgbd(tmp_path)
    assert frame.depth_m.dtype == np.float32 and np.isnan(frame.depth_m[0, :4]).all()
    np.testing.assert_allclose(frame.depth_m.ravel()[4:], METRES.ravel()[4:], rtol=1e-6)


@pytest.mark.parametrize(("name", "mode"), [("a.png", "RGB"), ("a.png", "RGBA"), ("a.JPG", "RGB"), ("a.png", "L")])
def test_colours_become_linear_rgb(tmp_path, name, mode):
    colour(tmp_path / name, mode)
    np.savez(tmp_path / "a.npz", depth=METRES)
    image = open_rgbd(tmp_path / name)[0].image
    assert image.shape == (20, 30, 3) and image.dtype == np.float32
    assert image[5, 5] == pytest.approx((0.091,) * 3 if mode == "L" else (0.503, 0, 1), abs=0.012)


def test_subfolders_and_links_are_searched_and_other_files_passed_over(tmp_path):
    data = tmp_path / "data"
    for stem in ("data/b/1.5", "data/a", "elsewhere/c", "data/._a"):
        colour(tmp_path / f"{stem}.png")
        np.savez(tmp_path / f"{stem}.npz", depth=METRES)
    colour(data / "logo.png")
    (data / "link").symlink_to(tmp_path / "elsewhere")
    (data / "b" / "circle").symlink_to(data)
    assert open_rgbd(data).paths == (data / "a.png", data / "b/1.5.png", data / "link/c.png")


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda at: np.savez(at / "a.npz", METRES), "a.npz: has no array named depth"),
        (lambda at: np.savez(at / "a.npz", depth=DEPTH_MM), "a.npz: .* unit is unclear"),
        (lambda at: np.savez(at / "a.npz", depth=METRES.T), r"a.npz: .*\(30, 20\).*Register"),
        (lambda at: np.savez(at / "a.npz", depth=METRES.astype(object)), "a.npz: not a complete .npz file of numbers"),
        (lambda at: np.savez_compressed(at / "a.npz", depth=np.zeros((4000, 2600))), "larger than 10 megapixels"),
        (lambda at: (at / "a.npz").write_bytes(b""), "a.npz: not a complete"),
        (lambda at: colour(at / "a_depth.png"), "a_depth.png: is a picture"),
        (lambda at: [(at / name).touch() for name in ("a.npz", "a_depth.png")], "a.png: has two depths"),
        (lambda at: None, "no RGB-D frame here.*NAME_depth.png"),
    ],
)
def test_a_bad_frame_is_named(tmp_path, write, message):
    colour(tmp_path / "a.png")
    write(tmp_path)
    with pytest.raises(SynLFError, match=message):
        open_rgbd(tmp_path)[0]


@public_data.needs(SAMPLES)
def test_the_public_samples():
    frames = open_rgbd(SAMPLES)
    assert len(frames) == 17
    np.testing.assert_array_equal(frames[7].depth_m, np.load(frames.paths[7].with_suffix(".npz"))["depth"])


def test_an_object_does_not_grow_into_its_shadow():
    depth_m = np.full((20, 30), 2.0, np.float32)
    depth_m[5:15, 10:20] = 1
    holed = depth_m.copy()
    holed[5:15, 6:10] = holed[8:10, 13:15] = holed[0] = holed[:, 0] = np.nan
    np.testing.assert_array_equal(fill_unknown(holed), depth_m)


@settings(max_examples=50)
@given(arrays(bool, (5, 7)))
def test_filling_keeps_what_is_known_and_invents_no_value(known):
    depth_m = np.where(known, 1 + np.arange(35).reshape(5, 7), np.nan)
    if not known.any():
        with pytest.raises(SynLFError, match="no pixel has a depth"):
            fill_unknown(depth_m)
        return
    filled = fill_unknown(depth_m)
    assert (filled[known] == depth_m[known]).all() and np.isin(filled, depth_m[known]).all()


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize(("levels", "linear"), [((188, 0, 255), (0.503, 0, 1)), ((0, 50, 100), (0, 0.032, 0.127))])
def test_colours_of_fewer_bits_in_a_16_bit_file_keep_their_brightness(tmp_path, bits, levels, linear):
    write_image(tmp_path / "a.png", np.full((20, 30, 3), np.multiply(levels, (2**bits - 1) / 255).round(), np.uint16))
    np.savez(tmp_path / "a.npz", depth=METRES)
    assert open_rgbd(tmp_path)[0].image[5, 5] == pytest.approx(linear, abs=0.002)
