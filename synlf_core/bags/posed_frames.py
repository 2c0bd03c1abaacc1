"""The depth images of a bag, each with its intrinsics, colours and pose."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from synlf_core.bags.pairing import StampIndex
from synlf_core.bags.poses import PoseTree
from synlf_core.bags.reader import BagReader
from synlf_core.errors import SynLFError, naming
from synlf_core.messages import read_depth, read_frame
from synlf_core.messages.typestore import CAMERA_INFO, IMAGE, stamp_ns


class PosedFrame(NamedTuple):
    depth_m: np.ndarray
    image: np.ndarray | None
    intrinsics: np.ndarray
    base_frame: str
    pose: np.ndarray
    """From the optical frame to the base frame."""


def find_depth_topic(bag: BagReader, given: str | None) -> str:
    if not any(topic.endswith("/depth/camera_info") for topic in bag.topics(CAMERA_INFO)):
        raise SynLFError(f"{bag.path}: has no depth/camera_info. Give a bag that `synlf bag` wrote from this one.")
    return bag.choose("depth", given, [IMAGE], "/depth/image")


def posed_frames(bag: BagReader, depth_topic: str, base_frame: str | None) -> Iterator[PosedFrame]:
    """Leaves out the frames whose pose or intrinsics are unknown. The base is the root of the tree unless given."""
    tree, namespace = PoseTree(bag), depth_topic.removesuffix("depth/image")
    with ExitStack() as stack:
        infos, images = (
            StampIndex(stack.enter_context(BagReader(bag.path)), namespace + name)
            for name in ("depth/camera_info", "image")
        )
        for record in tqdm(bag.records([depth_topic]), total=bag.count(depth_topic), unit="frame", disable=None):
            with naming(bag.path):
                message = record.message()
                depth_m = read_depth(message)
            frame, now_ns = message.header.frame_id, stamp_ns(message)
            if len(ancestry := tree.ancestry(frame)) == 1:
                raise SynLFError(
                    f"{bag.path}: no transform places the camera's frame {frame!r}. Record /tf and /tf_static, and "
                    "give the calibration a mount with that child_frame."
                )
            base = base_frame or ancestry[-1]
            pose = tree.pose(frame, base, now_ns)
            info, image = (index.nearest(now_ns, record.recorded_ns, 0) for index in (infos, images))
            if pose is not None and info:
                yield PosedFrame(depth_m, read_frame(image).pixels if image else None, info.k.reshape(3, 3), base, pose)
