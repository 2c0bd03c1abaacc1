import numpy as np
from support.bags import read_bag, report, run_bag, values

from synlf_core.cli.main import main
from synlf_core.simulation import MovingTabletop


def test_the_demo_bag_records_the_simulated_camera_and_scores_well(tmp_path):
    assert main(["demo", "--bag", "--frames", "2", "--columns", "128", "--out", str(tmp_path)]) == 0
    topics, frame = read_bag(tmp_path / "bag"), MovingTabletop(128).frame(1.0)
    assert set(topics) == {"/calibration", "/tf_static", "/tf", "/image_raw", "/true_depth/image"}
    np.testing.assert_array_equal(values(topics["/image_raw"][1], "u1"), frame.raw)
    assert topics["/tf"][1].data.transforms[0].transform.translation.x == frame.flange.translation_m[0]

    limits = "--max-absrel-percent", 1.5, "--min-coverage-percent", 70
    assert run_bag(tmp_path / "bag", "--truth-topic", "/true_depth/image", *limits) == 0
    assert report(tmp_path / "out")["scored_frames"] == 2
