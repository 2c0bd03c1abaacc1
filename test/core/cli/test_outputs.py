"""Commands keep the files that they did not write, and their own appear together."""

import errno
import os
import resource
import signal
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from support import small_camera
from support.light_fields import as_bytes, plate_before_wall, write_views

from synlf_core.calibration import save_calibration
from synlf_core.cli import infer
from synlf_core.cli.main import main
from synlf_core.errors import SynLFError
from synlf_core.io.images import read_image, write_image
from synlf_core.io.outputs import output_file
from synlf_core.lenslet import LensletDecoder

COMMANDS = {
    "infer": ("infer raw.png --calibration camera.yaml", "infer raw.png --calibration far.yaml"),
    "decode": ("decode raw.png --calibration camera.yaml", "decode wall.png --calibration camera.yaml"),
    "demo": ("demo --columns 64", "demo --columns 66"),
    "synthesize": ("synthesize frame.png --views 7", "synthesize frame.png --views 5"),
}


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_image("raw.png", small_camera.raw())
    write_image("wall.png", small_camera.raw()[::-1] // 2)
    save_calibration(small_camera.calibration(), "camera.yaml")
    save_calibration(small_camera.scaled(2), "far.yaml")
    write_image("frame.png", np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8))
    np.savez("frame.npz", depth=np.ones((24, 32)))


def run(command, out="out"):
    return main([*command.split(), "--out", out])


def contents(folder="out", pattern="*"):
    return {str(p.relative_to(folder)): p.is_file() and p.read_bytes() for p in Path(folder).rglob(pattern)}


def visible(folder="out"):
    """A white image is left, since a copy of the earlier calibration may name it."""
    return {name: data for name, data in contents(folder, "[!.]*").items() if ".white-" not in name}


def forget():
    """Leaves the folder as version 0.1 wrote it, or as `cp out/*` copies it."""
    for record in Path("out").glob(".*"):
        record.unlink()


@contextmanager
def files_limited_to(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize(
    ("name", "mine"),
    [("infer", "depth.tiff"), ("decode", "view_00_01.png"), ("demo", "raw.png"), ("synthesize", "calibration.yaml")],
)
def test_a_rerun_replaces_its_own_files_and_no_other(name, mine, capsys):
    first, second = COMMANDS[name]
    assert run(first) == run(second) == run(second, "fresh") == 0
    assert visible() == visible("fresh")

    Path("out", mine).write_text("mine")
    for _ in ("with a record", "with none"):
        before = contents()
        assert run(first) == 1 and contents() == before
        assert "Give another --out" in capsys.readouterr().err
        forget()


@pytest.mark.parametrize(("name", "again"), [("infer", 1), ("decode", 1), ("demo", 0), ("synthesize", 0)])
def test_a_folder_with_no_record_is_known_by_its_contents(name, again):
    assert run(COMMANDS[name][0]) == 0
    forget()
    assert run(COMMANDS[name][again]) == run(COMMANDS[name][again], "fresh") == 0
    assert visible() == visible("fresh")


def test_with_no_calibration_only_an_earlier_run_s_depth_is_removed(capsys):
    write_views(Path("out"), as_bytes(plate_before_wall(size=(48, 64))[0]))
    assert run(COMMANDS["infer"][0]) == run("infer out") == 0
    assert not {"depth.tiff", "points.ply"} & set(visible())

    write_image("out/depth.tiff", np.ones((48, 64), np.float32))
    Path("out/points.ply").write_text("mine")
    for _ in ("with a record", "with none"):
        before = visible()
        assert run("infer out") == 0 and visible() == before
        assert "Left depth.tiff, points.ply" in capsys.readouterr().out
        forget()


def test_a_link_in_place_of_an_output_is_not_followed():
    Path("out").mkdir()
    Path("out/preview.png").symlink_to("../raw.png")
    assert run(COMMANDS["infer"][0]) == 1
    np.testing.assert_array_equal(read_image("raw.png"), small_camera.raw())


def test_bench_keeps_a_file_that_is_not_its_report(capsys):
    before = Path("camera.yaml").read_bytes()
    assert run("bench --only models --model fast --size 32 32", "camera.yaml") == 1
    assert "camera.yaml" in capsys.readouterr().err and Path("camera.yaml").read_bytes() == before


def test_a_single_output_replaces_only_itself_or_an_empty_file():
    Path("mesh.ply").touch()
    for text in ("first", "second"):
        with output_file(Path("mesh.ply")) as scratch:
            scratch.write_text(text)
    assert Path("mesh.ply").read_text() == "second"
    Path("mesh.ply").write_text("edited")
    for name in ("mesh.ply", "raw.png"):
        with pytest.raises(SynLFError, match=f"^{name}: is not known"), output_file(Path(name)):
            pytest.fail("refused only after the work")


def test_no_room_leaves_the_old_results_and_names_the_cause(capsys):
    first, second = COMMANDS["infer"]
    assert run(first) == 0
    before = contents()
    with files_limited_to(len(before["points.ply"]) - 100):
        assert run(second) == run(second, "new/er") == 1
    message = capsys.readouterr().err.splitlines()[0]
    assert message.startswith("synlf: out/") and "room" in message and "permissions" not in message
    assert contents() == before and not Path("new").exists()


@pytest.mark.parametrize("earlier", [False, True])
def test_ctrl_c_in_decode_leaves_no_part_of_a_light_field(monkeypatch, earlier):
    first, second = COMMANDS["decode"]
    assert not earlier or run(first) == 0
    before, rows, decode = contents("."), iter(range(5)), LensletDecoder.decode

    def interrupted(*arguments, **options):
        if next(rows, None) is None:
            raise KeyboardInterrupt
        return decode(*arguments, **options)

    monkeypatch.setattr(LensletDecoder, "decode", interrupted)
    assert run(second) == 130 and contents(".") == before


@pytest.mark.parametrize("moves", [2, 7])
@pytest.mark.parametrize("fault", ["disk", "signal"])
def test_a_fault_while_the_files_are_moved_in_mixes_nothing(monkeypatch, moves, fault):
    first, second = COMMANDS["infer"]
    assert run(first) == run(second, "fresh") == 0
    before, count, rename = visible(), iter(range(99)), Path.rename

    def faulty(source, target):
        if next(count) == moves:
            if fault == "disk":
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            signal.raise_signal(signal.SIGTERM)
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", faulty)
    assert (run(second), visible()) == ((1, before) if fault == "disk" else (130, visible("fresh")))
    assert run(first) == 0 and visible() == before


def test_decode_says_why_it_leaves_usable_views_out(capsys):
    assert run(COMMANDS["decode"][0]) == 0
    usable = len(LensletDecoder(small_camera.calibration()).offsets)
    assert f"the largest square among the {usable} usable views" in capsys.readouterr().out


@pytest.mark.parametrize(
    "allocate",
    [
        lambda: np.empty(2**60, np.uint8),
        lambda: torch.empty(2**60, dtype=torch.uint8),
        lambda: cv2.resize(np.zeros((2, 2)), (2**28, 2**28)),
    ],
)
def test_running_out_of_memory_gets_one_message(monkeypatch, capsys, allocate):
    monkeypatch.setattr(infer, "run", lambda _: allocate())
    assert run("infer raw.png") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "infer ran out of memory" in line
