"""Calibrations, cameras, transforms, bad frames and bad times within a bag."""

import numpy as np
import pytest
import torch
from support import bags, small_camera
from support.bags import image, read_bag, report, run_bag, stamps_ms, values, write_folder, write_mcap

from synlf_core.benchmark.bags import time_bag_tool
from synlf_core.calibration import Mount, save_calibration
from synlf_core.inference.pipeline import DepthPipeline


def frame(at_ms, **options):
    return image(small_camera.raw(), at_ms, **options)


def scaled(factor, at_ms, **options):
    return bags.calibration(small_camera.scaled(factor), at_ms, **options)


def scales(items):
    """By how much each depth image exceeds the true calibration's."""
    true_m = small_camera.pipeline()(small_camera.raw()).depth
    return [round(float(np.nanmedian(values(item) / true_m)), 3) for item in items]


@pytest.fixture
def process(tmp_path):
    def run(messages, *options):
        assert run_bag(write_mcap(tmp_path / "in.mcap", messages), *options) == 0
        return read_bag(tmp_path / "out")

    return run


def test_each_frame_gets_the_last_good_calibration_before_it(process, tmp_path, capsys):
    unreachable = small_camera.calibration().depth.replace(min_m=0.001)
    topics = process(
        [
            *(frame(0), scaled(1, 1), frame(2), scaled(1, 3)),
            *(scaled(2, 4), frame(5)),
            *(scaled(3, 6, yaml="grid: ["), frame(7)),
            *(bags.calibration(small_camera.calibration().replace(depth=None), 8), frame(9)),
            *(bags.calibration(small_camera.calibration().replace(depth=unreachable), 10), frame(11)),
            *(scaled(3, 12)._replace(data=b"\0\1\0\0"), frame(13)),
            *(scaled(1.5, 14), frame(15)),
        ]
    )
    assert scales(topics["/depth/image"]) == [1, 1, 2, 2, 2, 2, 2, 1.5]
    assert stamps_ms(topics["/calibration"]) == [0, 4, 14] and len(set(report(tmp_path / "out")["calibrations"])) == 3
    assert capsys.readouterr().err.count("Ignored a message on /calibration") == 4


def test_a_given_calibration_replaces_all_that_were_recorded(process, tmp_path):
    save_calibration(small_camera.scaled(1.25), tmp_path / "camera.yaml")
    topics = process([scaled(1, 0), frame(1), scaled(2, 2), frame(3)], "--calibration", tmp_path / "camera.yaml")
    assert scales(topics["/depth/image"]) == [1.25, 1.25]


def two_cameras():
    calibrations = [scaled(1, 0, topic="/left/calibration"), scaled(2, 0, topic="/right/calibration")]
    return [*calibrations, frame(1, topic="/left/image_raw"), frame(1, topic="/right/image_raw")]


def test_a_camera_gets_the_calibration_and_the_outputs_of_its_namespace(process):
    topics = process(two_cameras(), "--image-topic", "right/image_raw")
    assert scales(topics["/right/depth/image"]) == [2] and all(topic.startswith("/right/") for topic in topics)


def test_a_lone_calibration_serves_a_remapped_driver(process):
    assert scales(process([scaled(2, 0), frame(1, topic="/driver/frames")])["/driver/depth/image"]) == [2]


@pytest.mark.parametrize(
    ("messages", "options", "message"),
    [
        (two_cameras, [], "--image-topic, one of: /left/image_raw, /right/image_raw"),
        (two_cameras, ["--image-topic", "/middle"], "no images on /middle"),
        (lambda: two_cameras()[1:], ["--image-topic", "/left/image_raw"], "no calibration for /left/image_raw"),
        (lambda: [frame(0)], [], "Give --calibration FILE"),
        (lambda: [scaled(1, 0), frame(1)], ["--outputs", "cloud"], "Choose from: depth/image"),
        (lambda: [scaled(1, 0), frame(1)], ["--cloud-stride", "0"], "--cloud-stride"),
        (lambda: [scaled(1, 0), frame(1)], ["--max-mae-mm", "3"], "Give --truth-topic"),
        (lambda: [scaled(1, 0), image(small_camera.raw()[:100], 1)], [], "no frame on /image_raw could be used"),
    ],
)
def test_a_run_that_cannot_work_leaves_no_output(tmp_path, capsys, messages, options, message):
    assert run_bag(write_mcap(tmp_path / "in.mcap", messages()), *options) == 1
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_a_bad_frame_costs_that_frame_only(process, tmp_path, capsys):
    bad = [
        frame(1, data=b"short"),
        frame(2, height=0),
        frame(3, encoding="yuv422"),
        image(small_camera.raw()[:100], 4),
        frame(5)._replace(data=frame(5).data[:1000]),
        frame(6)._replace(data=b""),
        frame(7, encoding="yuv422"),
    ]
    topics = process([scaled(1, 0), frame(0), *bad, frame(8)])
    assert stamps_ms(topics["/points"]) == [0, 8] and scales(topics["/depth/image"]) == [1, 1]
    skipped = report(tmp_path / "out")["skipped"]
    assert [entry["frame"] for entry in skipped] == [1, 2, 3, 4, 5, 6, 7] and "yuv422" in skipped[2]["reason"]
    assert capsys.readouterr().err.count("Skipped frame") == 5  # each reason once


def test_running_out_of_memory_costs_that_frame_only(process, monkeypatch):
    faults, call = [None, torch.OutOfMemoryError("CUDA out of memory"), MemoryError(), None], DepthPipeline.__call__

    def faulty(*arguments):
        if fault := faults.pop(0):
            raise fault
        return call(*arguments)

    monkeypatch.setattr(DepthPipeline, "__call__", faulty)
    assert stamps_ms(process([scaled(1, 0), *map(frame, range(4))])["/depth/image"]) == [0, 3]


def test_stamps_may_jump_back_and_repeat(process):
    stamps = [500, 600, 0, 0, 600]
    topics = process([scaled(1, 0), *(frame(at_ms, stamp_ms=stamp) for at_ms, stamp in enumerate(stamps))])
    assert stamps_ms(topics["/depth/image"]) == stamps


def test_no_frame_is_lost_where_the_recorder_s_own_clock_jumped_back(tmp_path):
    assert run_bag(write_folder(tmp_path / "in", [scaled(1, 50), *map(frame, (60, 70, 10, 20, 60))], files=2)) == 0
    assert stamps_ms(read_bag(tmp_path / "out")["/depth/image"]) == [10, 20, 60, 60, 70]


def test_transforms_are_kept_and_the_calibration_s_mount_wins(process):
    mount = Mount(parent_frame="tool0", child_frame="camera", translation_m=(0, 0, 0.2), rotation_xyzw=(0, 0, 0, 1))
    topics = process(
        [
            bags.calibration(small_camera.calibration().replace(mount=mount), 0),
            bags.transform("tool0", "camera", 1, (0, 0, 9), topic="/tf_static"),
            bags.transform("world", "base", 2, (0, 0, 1), topic="/tf_static"),
            bags.transform("base", "tool0", 3, (0, 0, 0.5)),
            frame(4),
        ]
    )

    def heights(item):
        return {link.child_frame_id: link.transform.translation.z for link in item.data.transforms}

    assert heights(topics["/tf_static"][-1]) == {"camera": 0.2, "base": 1}
    assert [heights(item) for item in topics["/tf"]] == [{"tool0": 0.5}]


def test_the_timing_counts_the_pipeline_within_the_tool():
    times = time_bag_tool(small_camera.pipeline(), small_camera.raw(), frames=2)
    assert 0 < times["pipeline_ms"] < times["tool_ms"]
    assert times["overhead_percent"] == pytest.approx(100 * (times["tool_ms"] / times["pipeline_ms"] - 1))
