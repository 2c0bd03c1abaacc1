"""TIFFs as scanners, cameras and ImageJ write them."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from synlf_core.errors import SynLFError
from synlf_core.io.images import read_image
from synlf_core.io.views import open_views
from synlf_core.lightfield import square_offsets

RNG = np.random.default_rng(0)
GREY, RGB = RNG.integers(0, 256, (25, 16, 20), np.uint8), RNG.integers(0, 256, (25, 3, 16, 20), np.uint8)
SHUFFLED = RNG.permutation(256).astype(np.uint8)


def views(path):
    return (255 * open_views(path).read(square_offsets(5)).views).round().byte().squeeze().numpy()


def test_a_colour_palette_is_applied(tmp_path):
    picture = Image.fromarray(RGB[0].transpose(1, 2, 0)).quantize()
    picture.save(tmp_path / "a.tif")
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), picture.convert("RGB"), strict=True)


@pytest.mark.parametrize(
    ("stored", "options"),
    [
        *((SHUFFLED[GREY], {"colormap": [SHUFFLED.argsort().astype("u2") * scale] * 3}) for scale in (257, 256, 1)),
        (255 - GREY, {"photometric": "miniswhite"}),
    ],
)
def test_grey_palettes_and_white_at_zero_give_the_brightness(tmp_path, stored, options):
    tifffile.imwrite(tmp_path / "one.tif", stored[0], **options)
    tifffile.imwrite(tmp_path / "stack.tif", stored, **options)
    np.testing.assert_array_equal(read_image(tmp_path / "one.tif"), GREY[0], strict=True)
    np.testing.assert_array_equal(views(tmp_path / "stack.tif"), GREY)


@pytest.mark.parametrize("bits", [12, 16])
def test_white_at_zero_is_inverted_within_the_file_s_bits(tmp_path, bits):
    stored = 2**bits - 1 - GREY[0].astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="miniswhite")
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+b") as tiff:
        tiff.pages.first.tags["BitsPerSample"].overwrite(bits)
        tiff.filehandle.seek(tiff.pages.first.dataoffsets[0])
        tiff.filehandle.write(
            stored.tobytes() if bits == 16 else bytes.fromhex("".join(f"{v:03x}" for v in stored.flat))
        )
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), GREY[0])


@pytest.mark.parametrize("photometric", ["cielab", "separated"])
def test_other_colour_spaces_do_not_pass_for_rgb(tmp_path, photometric):
    channels = 4 if photometric == "separated" else 3
    tifffile.imwrite(tmp_path / "a.tif", np.stack([GREY] * channels, -1), photometric=photometric)
    for read in (read_image, views):
        with pytest.raises(SynLFError, match=r"grey n?or RGB"):
            read(tmp_path / "a.tif")


@pytest.mark.parametrize("flagged", [0, 1])
@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize("count", [1, 25])
def test_a_thumbnail_is_passed_over(tmp_path, flagged, first, count):
    pages = [(image, 0) for image in GREY[:count]]
    pages.insert(0 if first else count, (np.zeros((8, 10, 3), np.uint8), flagged))
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as tiff:
        for image, kind in pages:
            tiff.write(image, subfiletype=kind, metadata=None)
    if count == 1:
        assert open_views(path) is None
    np.testing.assert_array_equal(read_image(path) if count == 1 else views(path), GREY[:count].squeeze())


def test_a_frame_that_hangs_below_its_thumbnail_is_found(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(GREY[0, ::4, ::4], subfiletype=1, subifds=1, metadata=None)
        tiff.write(GREY[0], metadata=None)
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), GREY[0])


@pytest.mark.parametrize(
    ("stored", "axes", "kind", "expected"),
    [
        (RGB, "ZCYX", "imagej", RGB),
        (RGB.reshape(5, 5, 3, 16, 20), "TZCYX", "imagej", RGB),
        (RGB.transpose(0, 2, 3, 1), "ZYXS", "imagej", RGB),
        (RGB.transpose(1, 0, 2, 3), "CZYX", "ome", RGB),
        (GREY, "CYX", "imagej", GREY),
        (GREY.reshape(5, 5, 16, 20), "ZCYX", "imagej", GREY),
    ],
)
def test_hyperstacks(tmp_path, stored, axes, kind, expected):
    options = {"imagej": True} if kind == "imagej" else {"ome": True, "photometric": "minisblack"}
    tifffile.imwrite(tmp_path / "a.tif", stored, metadata={"axes": axes}, **options)
    np.testing.assert_array_equal(views(tmp_path / "a.tif"), expected)


def test_one_composite_image_is_one_colour_frame(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", RGB[0], imagej=True, metadata={"axes": "CYX", "mode": "composite"})
    assert open_views(tmp_path / "a.tif") is None
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), RGB[0].transpose(1, 2, 0))
