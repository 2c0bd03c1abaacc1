"""Where a frame of the robot was at a given time, from a bag's /tf and /tf_static."""

from bisect import bisect_left
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from synlf_core.bags.reader import BagReader
from synlf_core.calibration import Mount
from synlf_core.errors import SynLFError
from synlf_core.messages.typestore import TRANSFORMS, stamp_ns

MAX_GAP_NS = 500_000_000  # an arm's path cannot be guessed between poses further apart


class Sample(NamedTuple):
    stamp_ns: int
    translation_m: tuple[float, float, float]
    rotation_xyzw: tuple[float, float, float, float]


class PoseTree:
    def __init__(self, bag: BagReader) -> None:
        self._path = bag.path
        self._parents: dict[str, str] = {}
        self._static: dict[str, Sample] = {}
        self._moving: dict[str, list[Sample]] = defaultdict(list)
        for record in bag.records(bag.topics(TRANSFORMS)):
            for link in record.message().transforms:
                move, turn = link.transform.translation, link.transform.rotation
                sample = Sample(stamp_ns(link), (move.x, move.y, move.z), (turn.x, turn.y, turn.z, turn.w))
                if not (np.isfinite(sample.translation_m).all() and 0.9 < np.linalg.norm(sample.rotation_xyzw) < 1.1):
                    continue  # as tf2 does
                child = link.child_frame_id.lstrip("/")
                self._parents[child] = link.header.frame_id.lstrip("/")
                if record.topic.endswith("tf_static"):
                    self._static[child] = sample
                else:
                    self._moving[child].append(sample)
        for samples in self._moving.values():
            samples.sort()

    def fix(self, mount: Mount) -> None:
        """A calibration's mount takes the place of the recorded link."""
        self._parents[mount.child_frame] = mount.parent_frame
        self._static[mount.child_frame] = Sample(0, mount.translation_m, mount.rotation_xyzw)
        self._moving.pop(mount.child_frame, None)

    def moves(self, frame: str) -> bool:
        """Whether a link between it and the root is on /tf."""
        return any(name in self._moving for name in self.ancestry(frame))

    def between(self, source: str, source_ns: int, target: str, target_ns: int) -> np.ndarray | None:
        """From one frame at one time to another at another, for a point that stands still in the root frame."""
        if source_ns == target_ns:  # the links that the two share need not be known then
            return self.pose(source, target, target_ns)
        root = self.ancestry(target)[-1]
        start, end = self.pose(source, root, source_ns), self.pose(target, root, target_ns)
        return None if start is None or end is None else np.linalg.inv(end) @ start

    def ancestry(self, frame: str) -> list[str]:
        """The frame, its parent, and so on to the root."""
        chain = [frame.lstrip("/")]
        while chain[-1] in self._parents and self._parents[chain[-1]] not in chain:
            chain.append(self._parents[chain[-1]])
        return chain

    def pose(self, frame: str, base: str, at_ns: int) -> np.ndarray | None:
        """The 4x4 matrix from `frame` to `base`; None if the bag has no poses around that time."""
        ours, theirs = self.ancestry(frame), self.ancestry(base)
        if ours[-1] != theirs[-1]:
            raise SynLFError(
                f"{self._path}: no transforms join {frame!r} to {base!r}. Give --base-frame, one of: {', '.join(ours)}."
            )
        poses = [np.eye(4), np.eye(4)]
        for side, (chain, other) in enumerate(((ours, theirs), (theirs, ours))):
            for child in (name for name in chain if name not in other):
                link = self._link(child, at_ns)
                if link is None:
                    return None
                poses[side] = link @ poses[side]
        return np.linalg.inv(poses[1]) @ poses[0]

    def _link(self, child: str, at_ns: int) -> np.ndarray | None:
        samples = self._moving.get(child) or [self._static[child]._replace(stamp_ns=at_ns)]
        index = bisect_left(samples, at_ns, key=lambda sample: sample.stamp_ns)
        if index == len(samples):
            return None
        before = after = samples[index]
        if after.stamp_ns != at_ns:
            before = samples[index - 1]
            if index == 0 or after.stamp_ns - before.stamp_ns > MAX_GAP_NS:
                return None
        share = (at_ns - before.stamp_ns) / max(after.stamp_ns - before.stamp_ns, 1)
        link = np.eye(4)
        link[:3, :3] = Slerp([0, 1], Rotation.from_quat([before.rotation_xyzw, after.rotation_xyzw]))(share).as_matrix()
        link[:3, 3] = np.average([before.translation_m, after.translation_m], axis=0, weights=[1 - share, share])
        return link
