import numpy as np
import pytest
from support import bags
from support.bags import transform, write_mcap

from synlf_core.bags.poses import PoseTree
from synlf_core.bags.reader import BagReader
from synlf_core.errors import SynLFError

QUARTER_TURN = (0, 0, 0.5**0.5, 0.5**0.5)


@pytest.fixture
def tree(tmp_path):
    """An arm that moves 0.4 m along x and turns a quarter about z in 400 ms, and then is not heard for a second."""
    links = [
        transform("world", "base", 0, (0, 0, 1), topic="/tf_static"),
        transform("world", "table", 0, (5, 0, 0), QUARTER_TURN, topic="/tf_static"),
        transform("/tool", "/camera", 0, (1, 0, 0), topic="/tf_static"),
        transform("base", "tool", 100),
        transform("base", "tool", 200, (np.nan, 0, 0)),
        transform("base", "tool", 300, rotation=(0, 0, 0, 0)),
        transform("base", "tool", 500, (0.4, 0, 0), tuple(-part for part in QUARTER_TURN)),
        transform("base", "tool", 1500),
    ]
    with BagReader(write_mcap(tmp_path / "tf.mcap", links)) as bag:
        return PoseTree(bag)


def position(tree, base, at_ms):
    pose = tree.pose("camera", base, bags.EPOCH_NS + at_ms * bags.MS)
    return None if pose is None else pose[:3, 3].tolist()


def test_poses_are_chained_and_interpolated(tree):
    angle = np.pi / 8
    assert position(tree, "world", 200) == pytest.approx([0.1 + np.cos(angle), np.sin(angle), 1])
    assert position(tree, "table", 500) == pytest.approx([1, 4.6, 1])
    assert position(tree, "tool", 9000) == [1, 0, 0]


@pytest.mark.parametrize("at_ms", [99, 1000, 1501])
def test_no_pose_is_guessed_outside_the_record_or_across_a_gap(tree, at_ms):
    assert position(tree, "world", at_ms) is None


def test_an_unknown_base_is_refused_with_the_choices(tree):
    with pytest.raises(SynLFError, match="one of: camera, tool, base, world"):
        position(tree, "map", 100)
