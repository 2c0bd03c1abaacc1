"""Records the simulated camera as `ros2 bag record` would."""

import threading
from pathlib import Path

from tqdm import trange

from synlf_core.bags.writer import BagWriter
from synlf_core.messages import calibration_fields, depth_fields, image_fields
from synlf_core.messages.typestore import CALIBRATION, IMAGE, TRANSFORMS, header, stamped_transform
from synlf_core.simulation import MovingTabletop

START_NS = 1_700_000_000 * 10**9
PERIOD_NS = 10**9


def write_demo_bag(source: MovingTabletop, path: Path, frames: int, stop: threading.Event) -> None:
    calibration, mount = source.calibration, source.calibration.mount
    assert mount and calibration.sensor
    with BagWriter(path) as bag:
        fields = calibration_fields(calibration, "the simulated camera")
        bag.write("/calibration", CALIBRATION, START_NS, {"header": header(START_NS, mount.child_frame), **fields})
        bag.write("/tf_static", TRANSFORMS, START_NS, {"transforms": [stamped_transform(mount, START_NS)]})
        for index in trange(frames, unit="frame", disable=None):
            if stop.is_set():
                break
            now_ns, frame = START_NS + index * PERIOD_NS, source.frame(index * PERIOD_NS / 1e9)
            stamped = {"header": header(now_ns, mount.child_frame)}
            bag.write("/tf", TRANSFORMS, now_ns, {"transforms": [stamped_transform(frame.flange, now_ns)]})
            bag.write("/image_raw", IMAGE, now_ns, stamped | image_fields(frame.raw, calibration.sensor.bayer))
            bag.write("/true_depth/image", IMAGE, now_ns, stamped | depth_fields(frame.true_depth_m))
            bag.finish_frame()
