"""Every kind of bag gives the pipeline's depth, in a bag that other readers open."""

import re
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from mcap.writer import IndexType
from support import bags, small_camera
from support.bags import read_bag, run_bag, stamps_ms, values, write_db3, write_folder, write_mcap

from synlf_core.cli.main import main
from synlf_core.messages import read_calibration
from synlf_core.messages.typestore import CALIBRATION, COMPRESSED_IMAGE, typestore

STORED_BAG = Path(__file__).with_name("wall.mcap")
FORMS = {
    "bag.mcap": write_mcap,
    "zstd.mcap": partial(write_mcap, compression="ZSTD"),
    "lz4.mcap": partial(write_mcap, compression="LZ4"),
    "unindexed.mcap": partial(write_mcap, use_chunking=False, index_types=IndexType.NONE),
    "humble.db3": write_db3,
    "mcap": write_folder,
    "split mcap": partial(write_folder, files=3),
    "compressed mcap files": partial(write_folder, files=2, compression="FILE"),
    "humble": partial(write_folder, storage="sqlite3"),
    "split humble": partial(write_folder, storage="sqlite3", files=3),
    "compressed humble files": partial(write_folder, storage="sqlite3", files=2, compression="FILE"),
    "compressed humble messages": partial(write_folder, storage="sqlite3", compression="MESSAGE"),
}


@cache
def frames():
    return small_camera.raw(), small_camera.camera().capture(small_camera.wall(0.7))


def recording():
    return [
        bags.calibration(small_camera.calibration(), 0),
        *(bags.image(raw, 100 * n + 30, stamp_ms=100 * n + 0.000_123) for n, raw in enumerate(frames())),
    ]


def contents(path):
    return {file: file.read_bytes() for file in ([path] if path.is_file() else path.rglob("*"))}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_pipeline_s_depth_and_is_left_alone(tmp_path, name):
    bag = FORMS[name](tmp_path / name, recording())
    before = contents(bag)
    assert run_bag(bag) == 0
    depths = read_bag(tmp_path / "out")["/depth/image"]
    for depth, raw in zip(depths, frames(), strict=True):
        np.testing.assert_array_equal(values(depth), small_camera.pipeline()(raw).depth)
    assert stamps_ms(depths) == [0.000_123, 100.000_123] and contents(bag) == before


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
@pytest.mark.parametrize("qos", ["", bags.HUMBLE_QOS.replace("depth: 0", "depth: 10")], ids=["none", "other"])
def test_messages_are_found_whatever_qos_and_counts_the_metadata_gives(tmp_path, storage, qos):
    path = write_folder(tmp_path / "in", recording(), storage, files=2) / "metadata.yaml"
    document = yaml.safe_load(path.read_text())
    for topic in document["rosbag2_bagfile_information"]["topics_with_message_count"]:
        topic["topic_metadata"]["offered_qos_profiles"], topic["message_count"] = qos, 1
    path.write_text(yaml.safe_dump(document))
    assert run_bag(path.parent) == 0
    assert stamps_ms(read_bag(tmp_path / "out")["/depth/image"]) == [0.000_123, 100.000_123]


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_the_output_holds_every_topic_as_the_node_publishes_it(tmp_path, storage):
    inputs = recording()
    assert run_bag(write_mcap(tmp_path / "in.mcap", inputs), "--storage", storage) == 0
    topics, result = read_bag(tmp_path / "out"), small_camera.pipeline()(frames()[0])
    assert read_calibration(topics.pop("/calibration")[0].data) == small_camera.calibration()
    assert set(topics) == {"/depth/image", "/depth/camera_info", "/depth/confidence", "/image", "/points"}
    for items in topics.values():
        assert stamps_ms(items) == [0.000_123, 100.000_123] and items[0].data.header.frame_id == "camera"
        assert [item.recorded_ns for item in items] == [item.recorded_ns for item in inputs[1:]]
    np.testing.assert_array_equal(values(topics["/depth/confidence"][0]), result.confidence)
    np.testing.assert_array_equal(values(topics["/image"][0], "u1"), result.image)
    np.testing.assert_array_equal(values(topics["/points"][0])[..., :3], result.points)
    assert topics["/depth/camera_info"][0].data.k[0] == result.camera.fx

    information = yaml.safe_load((tmp_path / "out/metadata.yaml").read_text())["rosbag2_bagfile_information"]
    described = [topic["topic_metadata"] for topic in information["topics_with_message_count"]]
    latched = [
        topic["name"] for topic in described if yaml.safe_load(topic["offered_qos_profiles"])[0]["durability"] == 1
    ]
    assert information["storage_identifier"] == storage and latched == ["/calibration"]


def test_options_choose_the_outputs_and_their_form(tmp_path):
    options = "--outputs", "depth/image", "/points", "--depth-16uc1", "--cloud-stride", 4, "--max-depth-m", 0.7
    assert run_bag(write_mcap(tmp_path / "in.mcap", recording()), *options) == 0
    topics = read_bag(tmp_path / "out")
    depth_mm = values(topics["/depth/image"][0], "<u2")
    assert set(topics) == {"/calibration", "/depth/image", "/points"}
    assert values(topics["/points"][0]).shape == (12, 16, 4)
    assert np.median(depth_mm[:, :24]) == pytest.approx(550, abs=10) and not depth_mm[:, 40:].any()


def test_png_frames_are_read_and_jpeg_frames_refused(tmp_path, capsys):
    def compressed(at_ms, suffix):
        data = cv2.imencode(f".{suffix}", frames()[0])[1].tobytes()
        fields = {"header": bags.header(at_ms), "format": f"mono8; {suffix} compressed ", "data": data}
        return bags.message("/image_raw/compressed", COMPRESSED_IMAGE, at_ms, **fields)

    assert run_bag(write_mcap(tmp_path / "in.mcap", [recording()[0], compressed(1, "jpeg"), compressed(2, "png")])) == 0
    (depth,) = read_bag(tmp_path / "out")["/depth/image"]
    np.testing.assert_array_equal(values(depth), small_camera.pipeline()(frames()[0]).depth)
    assert "Lossy compression" in capsys.readouterr().err


def test_a_bag_from_version_0_1_still_gives_its_depth(tmp_path):
    """wall.mcap is the simulated camera's view of a wall at 0.6 m. Users have such bags, so never write it anew."""
    assert main(["bag", str(STORED_BAG), "--out", str(tmp_path / "out")]) == 0
    topics = read_bag(tmp_path / "out")
    calibration = read_calibration(topics["/calibration"][0].data)
    assert (calibration.grid.layout, calibration.sensor.bayer, calibration.mount.parent_frame) == (
        "hex",
        "rggb",
        "tool0",
    )
    assert calibration.white.shape == calibration.dark.shape == (254, 254)
    assert np.nanmedian(values(topics["/depth/image"][0])) == pytest.approx(0.6, rel=0.02)
    # ROS replays a recorded message only to subscribers whose type has the same hash.
    assert (
        typestore().hash_rihs01(CALIBRATION)
        == "RIHS01_3e09acf63dc3d5ef0dba5ba3518f367ac54c4d55de5d0a3106ef546b59a9376b"
    )


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    return path


def without(folder, name):
    (folder / name).unlink()
    return folder


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda at: at / "none", "no such bag"),
        (lambda at: write_mcap(at / "a.bag", []), r"not an \.mcap or \.db3 file"),
        (lambda at: write_mcap(at / "a.mcap", []), "holds no images at all"),
        (lambda at: write_db3(at / "a.mcap", []), "cannot be read"),
        (lambda at: write_mcap(at / "a.db3", []), "cannot be read"),
        (lambda at: write_db3(at / "run #3.db3", recording()), "cannot hold #"),
        (lambda at: cut(write_mcap(at / "a.mcap", recording())), "cannot be read.*mcap recover"),
        (lambda at: cut(write_db3(at / "a.db3", recording())), "cannot be read"),
        (lambda at: without(write_folder(at / "a", recording()), "metadata.yaml"), r"no metadata\.yaml.*\.mcap"),
        (lambda at: without(write_folder(at / "a", recording(), files=2), "bag_1.mcap"), "missing.*bag_1"),
        (lambda at: cut(write_folder(at / "a", recording()) / "metadata.yaml").parent, "cannot be read"),
        (lambda at: write_folder(at / "a", recording(), compression="MESSAGE") / "bag_0.mcap", "give its folder"),
    ],
)
def test_what_is_no_whole_bag_gets_one_message_and_no_output(tmp_path, capsys, make, message):
    bag = make(tmp_path)
    assert main(["bag", str(bag), "--out", str(tmp_path / "out")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"synlf: {bag}: ") and re.search(message, line) and not (tmp_path / "out").exists()


@pytest.mark.parametrize("out", ["in", "in/bag_0.mcap", "in/../in", "link", "."])
def test_nothing_is_overwritten(tmp_path, capsys, out):
    bag = write_folder(tmp_path / "in", recording())
    (tmp_path / "link").symlink_to(bag)
    before = contents(bag)
    assert main(["bag", str(bag), "--out", str(tmp_path / out)]) == 1
    assert "never overwritten" in capsys.readouterr().err and contents(bag) == before
