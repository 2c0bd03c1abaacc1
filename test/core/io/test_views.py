import numpy as np
import pytest
import tifffile
from support.light_fields import write_views

from synlf_core.errors import SynLFError
from synlf_core.io.atomic import atomic_path
from synlf_core.io.views import open_views
from synlf_core.lightfield import square_offsets

IMAGES = np.broadcast_to(10 * np.arange(25, dtype=np.uint8)[:, None, None], (25, 16, 20))


def levels(path):
    return (open_views(path).read(square_offsets(5)).views[:, 0, 0, 0] * 25.5).round().int().tolist()


@pytest.mark.parametrize(
    "name",
    [
        lambda index, row, column: f"input_Cam{index:03}.png",
        lambda index, row, column: f"{index + 1}.PNG",
        lambda index, row, column: f"vue été 2 ({index}).tif",
        lambda index, row, column: f"lf_{row + 1}_{column + 1}.pgm",
        lambda index, row, column: f"IMG_0001_{25 - index:02}_{row}_{column}.png",
        lambda index, row, column: f"view_{row - 2}_{column - 2}.png",
        lambda index, row, column: f"view-{row - 2}-{column - 2}.png",
        lambda index, row, column: f"v{row - 2:+03}u{column - 2:+03}.png",
        lambda index, row, column: f"view_{row - 2: }_{column - 2: }.png",
        lambda index, row, column: f"view_{row - 2:+}_{column - 2:+}.png".replace("-", "m").replace("+", "p"),
        lambda index, row, column: f"view_{index - 12}.png",
        lambda index, row, column: f"2024-05-01-cam-{row}-{column}.png",
        lambda index, row, column: f"n{index}.png",
    ],
)
def test_folders_as_users_name_them(tmp_path, name):
    write_views(tmp_path, IMAGES, name)
    for stray in ("notes.txt", "preview.png", "._view_00.png", "Thumbs.db"):
        (tmp_path / stray).write_text("stray")
    assert levels(tmp_path) == list(range(25))


@pytest.mark.parametrize(
    "images", [IMAGES, *(IMAGES.astype(np.uint16) * gain for gain in (1, 16)), np.stack([IMAGES] * 4, -1)], ids=np.ndim
)
def test_stacks_of_8_or_12_bits_or_with_alpha(tmp_path, images):
    tifffile.imwrite(tmp_path / "stack.TIF", images, compression="zlib")
    assert levels(tmp_path / "stack.TIF") == list(range(25))


@pytest.mark.parametrize(
    ("count", "gone", "cause"),
    [
        (25, 7, "view 7 is missing"),
        (25, 24, "24 views do not make a square"),
        (16, None, "no centre"),
        (0, None, "no num"),
    ],
)
def test_an_incomplete_folder_names_the_cause(tmp_path, count, gone, cause):
    write_views(tmp_path, IMAGES[:count])
    if gone:
        (tmp_path / f"view_{gone:02}.png").unlink()
    with pytest.raises(SynLFError, match=cause):
        open_views(tmp_path)


def test_views_of_different_sizes_are_refused(tmp_path):
    write_views(tmp_path, [*IMAGES[:24], np.zeros((20, 20), np.uint8)])
    with pytest.raises(SynLFError, match="differs"):
        levels(tmp_path)


def test_an_oversized_stack_is_refused_before_it_is_read(tmp_path):
    tifffile.imwrite(tmp_path / "huge.tif", shape=(25, 4000, 4000), dtype=np.uint8)
    with pytest.raises(SynLFError, match="10 megapixels"):
        levels(tmp_path / "huge.tif")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_path(tmp_path / "file") as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
