import numpy as np
import pytest

from synlf_core.io.preview import preview


def disparity_panel(disparity):
    image = np.full((*disparity.shape, 3), 100, np.uint8)
    return np.hsplit(preview(image, disparity, np.isfinite(disparity).astype(np.float32), None), 3)[1]


def test_a_mask_over_most_of_the_frame_leaves_the_rest_in_colour():
    disparity = np.tile(np.linspace(-1, 1, 50, dtype=np.float32), (40, 1))
    disparity[10:] = np.nan
    panel = disparity_panel(disparity).astype(int)
    assert not panel[10:].any()
    assert panel[0, 5].argmax() == 2 and panel[0, 45].argmax() == 0  # far is blue, and near is red


@pytest.mark.filterwarnings("error")
def test_a_frame_that_is_all_masked_is_black():
    assert not disparity_panel(np.full((40, 50), np.nan, np.float32)).any()
