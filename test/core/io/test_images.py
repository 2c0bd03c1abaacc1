"""Images as users bring them, written by other libraries than the one that reads them."""

import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

from synlf_core.errors import SynLFError
from synlf_core.io.images import grey_if_colourless, read_image, write_image
from synlf_core.io.process import tune_process

RNG = np.random.default_rng(0)
GREY8, RGB8 = RNG.integers(0, 256, (12, 18), np.uint8), RNG.integers(0, 256, (12, 18, 3), np.uint8)
GREY12, RGB16 = RNG.integers(0, 4096, (12, 18), np.uint16), RNG.integers(0, 65536, (12, 18, 3), np.uint16)


def assert_reads_as(path, expected):
    image = read_image(path)
    assert (image.dtype, image.shape) == (expected.dtype, expected.shape)
    assert np.array_equal(image, expected)


@pytest.mark.parametrize("name", ["a.png", "Prise de vue été.PNG", "a.TIF", "a.tiff", "a.pnm"])
@pytest.mark.parametrize("image", [GREY8, GREY12, RGB8], ids=["grey8", "grey12", "rgb8"])
def test_values_are_kept(name, image, tmp_path):
    Image.fromarray(image).save(tmp_path / name)
    assert_reads_as(tmp_path / name, image)


@pytest.mark.parametrize("suffix", [".png", ".tiff"])
@pytest.mark.parametrize("image", [GREY8, RGB8], ids=["grey", "rgb"])
def test_alpha_is_dropped(suffix, image, tmp_path):
    Image.fromarray(np.dstack([image, GREY8[::-1]])).save(tmp_path / f"a{suffix}")
    assert_reads_as(tmp_path / f"a{suffix}", image)


@pytest.mark.parametrize(
    "options",
    [{}, {"byteorder": ">"}, {"compression": "zlib"}, {"compression": "lzw"}, {"bigtiff": True}, {"tile": (16, 16)}],
)
@pytest.mark.parametrize("image", [GREY12, RGB16], ids=["grey", "rgb"])
def test_sixteen_bit_tiffs(options, image, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", image, **options)
    assert_reads_as(tmp_path / "a.tif", image)


def test_tiffs_with_separate_planes_or_a_rotation_tag(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", RGB16.transpose(2, 0, 1), photometric="rgb", planarconfig="separate")
    assert_reads_as(tmp_path / "a.tif", RGB16)
    tifffile.imwrite(tmp_path / "a.tif", GREY8, extratags=[(274, "H", 1, 3)])
    assert_reads_as(tmp_path / "a.tif", GREY8)


def test_a_twelve_bit_pgm_is_not_stretched(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5\n# camera\n18 12\n4095\n" + GREY12.astype(">u2").tobytes())
    assert_reads_as(tmp_path / "a.pgm", GREY12)


def test_a_jpeg_is_not_turned_by_its_exif_tag(tmp_path):
    ramp, exif = np.add.outer(np.arange(12), 9 * np.arange(18)).astype(np.uint8), Image.Exif()
    exif[274] = 6
    Image.fromarray(ramp).save(tmp_path / "a.JPEG", quality=98, exif=exif)
    assert np.abs(read_image(tmp_path / "a.JPEG").astype(int) - ramp).max() <= 2


@pytest.mark.parametrize("mode", ["P", "RGB", "RGBA"])
def test_a_grey_image_saved_in_colour_is_grey(mode, tmp_path):
    Image.fromarray(GREY8).convert(mode).save(tmp_path / "a.png")
    assert np.array_equal(grey_if_colourless(read_image(tmp_path / "a.png")), GREY8)
    assert grey_if_colourless(RGB8) is RGB8


@pytest.mark.parametrize("suffix", [".png", ".tiff", ".pgm", ".jpg"])
def test_a_file_cut_short_is_refused_quietly(suffix, tmp_path, capfd):
    tune_process()
    Image.fromarray(np.tile(GREY8, (9, 9))).save(path := tmp_path / f"a{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(SynLFError, match=f"a{suffix}: not a complete"):
        read_image(path)
    assert capfd.readouterr().err == ""


def test_what_is_no_image_is_named(tmp_path):
    (tmp_path / "empty.png").touch()
    for name, cause in (("empty.png", "not a complete"), ("gone.png", "No such file"), ("", "Is a directory")):
        with pytest.raises(SynLFError, match=f"{name}: {cause}"):
            read_image(tmp_path / name)


@pytest.mark.parametrize("side", [13000, 100000])
def test_a_huge_image_is_refused_from_its_header(side, tmp_path):
    Image.fromarray(GREY8).save(tmp_path / "a.png")
    header, data = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0), (tmp_path / "a.png").read_bytes()
    (tmp_path / "a.png").write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(SynLFError, match="limit of 160 megapixels"):
        read_image(tmp_path / "a.png")


def test_writing_loses_nothing_or_refuses(tmp_path):
    write_image(tmp_path / "a.png", RGB8)
    assert np.array_equal(Image.open(tmp_path / "a.png"), RGB8)
    write_image(tmp_path / "a.tiff", depth := (GREY12 / 7).astype(np.float32))
    assert_reads_as(tmp_path / "a.tiff", depth)
    with pytest.raises(SynLFError, match="cannot hold uint16"):
        write_image(tmp_path / "a.jpg", GREY12)
