"""The true depth of each frame, in our depth image, from whatever sensor recorded it."""

from contextlib import ExitStack
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from synlf_core.bags.pairing import StampIndex, sound_messages
from synlf_core.bags.poses import PoseTree
from synlf_core.bags.reader import BagReader
from synlf_core.bags.registration import depth_seen_by
from synlf_core.bags.truth_settings import MOVING_GAP_MS, STILL_GAP_MS, TruthSettings
from synlf_core.calibration import Camera, Mount
from synlf_core.errors import SynLFError, naming
from synlf_core.messages import read_depth
from synlf_core.messages.other_sensors import Intrinsics, read_cloud, read_intrinsics
from synlf_core.messages.typestore import CAMERA_INFO, CLOUD, IMAGE, frame_of, stamp_ns

MAX_POINTS = 16_000_000

_rays = lru_cache(maxsize=1)(Intrinsics.rays)


class Truth:
    """The scene is taken to stand still in the root frame between the truth's stamp and the frame's."""

    def __init__(self, bag: BagReader, topic: str, settings: TruthSettings, raw_info: str, stack: ExitStack) -> None:
        """`raw_info` is the topic of our own driver's CameraInfo, which never describes a truth."""
        self.topic, self._settings = bag.choose("truth", topic, [IMAGE, CLOUD]), settings
        self._path, self._stack = bag.path, stack
        self._messages = StampIndex(self._reader(), self.topic)
        self._is_cloud = self.topic in bag.topics(CLOUD)
        beside = self.topic.rpartition("/")[0] + "/camera_info"
        self._infos = None
        if settings.truth_info_topic or (beside in bag.topics(CAMERA_INFO) and beside != raw_info):
            info_topic = bag.choose("truth-info", settings.truth_info_topic or beside, [CAMERA_INFO])
            self._infos = StampIndex(self._reader(), info_topic)
        self.max_gap_ms = STILL_GAP_MS if settings.max_gap_ms is None else settings.max_gap_ms
        self.any_paired = False

    def join(self, bag: BagReader, image_topic: str, mount: Mount | None) -> None:
        """Refuses a truth that nothing places, going by the first message of each sensor."""
        frame, truth = (next(sound_messages(bag, topic), (0, None))[1] for topic in (image_topic, self.topic))
        if frame is None or truth is None:
            return
        ours = frame_of(frame)
        theirs = self._frame_of(truth, ours)
        if theirs == ours:
            return
        with naming(self._path):
            self._check_joined(ours, theirs, mount)
            if not (self._is_cloud or self._infos):
                raise SynLFError(
                    f"{self.topic} is in the frame {theirs!r}, and has no camera_info beside it. Give "
                    f"--truth-info-topic, or --truth-frame {ours} if it is already registered to our depth image."
                )
        if self._settings.max_gap_ms is None and (self._tree.moves(ours) or self._tree.moves(theirs)):
            self.max_gap_ms = MOVING_GAP_MS

    def depth_m(
        self, frame: Any, recorded_ns: int, camera: Camera, size: tuple[int, int], mount: Mount | None
    ) -> np.ndarray | None:
        """For the raw frame in this message. None if no truth is near it in time; SynLFError if that is unusable."""
        offset_ns, ours = round(self._settings.truth_offset_ms * 1e6), frame_of(frame)
        message = self._messages.nearest(stamp_ns(frame) - offset_ns, recorded_ns, self.max_gap_ms * 1e6)
        if message is None:
            return None
        self.any_paired, theirs = True, self._frame_of(message, ours)
        with naming(self.topic):
            if message.height * message.width > MAX_POINTS:
                raise SynLFError(f"it has more than the limit of {MAX_POINTS // 10**6} million points. Thin it out.")
            if self._is_cloud:
                points_m = read_cloud(message)
            else:
                depth_m, lens = read_depth(message), self._intrinsics(message, recorded_ns)
                own_lens = Intrinsics(*size, camera.fx, camera.fy, camera.cx, camera.cy)
                if theirs == ours and depth_m.shape == size and lens in (None, own_lens):
                    return depth_m
                points_m = _points(depth_m, lens, size)
            if theirs != ours:
                self._check_joined(ours, theirs, mount)
                pose = self._tree.between(theirs, stamp_ns(message) + offset_ns, ours, stamp_ns(frame))
                if pose is None:
                    raise SynLFError(
                        f"the transforms between {theirs!r} and {ours!r} are missing at its stamp or the frame's. "
                        "Record /tf throughout, and check the clocks."
                    )
                points_m = points_m @ pose[:3, :3].T + pose[:3, 3]
        return depth_seen_by(camera, size, points_m)

    def _reader(self) -> BagReader:
        return self._stack.enter_context(BagReader(self._path))

    @cached_property
    def _tree(self) -> PoseTree:
        with BagReader(self._path) as bag:
            return PoseTree(bag)

    def _frame_of(self, truth: Any, ours: str) -> str:
        return (self._settings.truth_frame or "").lstrip("/") or frame_of(truth) or ours

    def _check_joined(self, ours: str, theirs: str, mount: Mount | None) -> None:
        if mount:
            self._tree.fix(mount)
        if self._tree.ancestry(theirs)[-1] != self._tree.ancestry(ours)[-1]:
            raise SynLFError(
                f"no transforms join the truth's frame {theirs!r} to the camera's, {ours!r}. Record /tf and "
                f"/tf_static, or give --truth-frame {ours} if the truth is already registered to our camera."
            )

    def _intrinsics(self, image: Any, recorded_ns: int) -> Intrinsics | None:
        info = self._infos and self._infos.in_force(stamp_ns(image), recorded_ns)
        return read_intrinsics(info, rectified="rect" in self.topic.rpartition("/")[2].split("_")) if info else None


def _points(depth_m: np.ndarray, lens: Intrinsics | None, our_size: tuple[int, int]) -> np.ndarray:
    what = f"the true depth is {depth_m.shape[1]}x{depth_m.shape[0]} pixels"
    if lens is None:
        raise SynLFError(
            f"{what}, but ours is {our_size[1]}x{our_size[0]}, and no calibrated CameraInfo places it in our view. "
            "Record its camera_info, or give --truth-info-topic."
        )
    if depth_m.shape != lens[:2]:
        raise SynLFError(f"{what}, but its CameraInfo is for {lens.columns}x{lens.rows}. Give --truth-info-topic.")
    return _rays(lens) * np.where(np.isfinite(depth_m) & (depth_m > 0), depth_m, np.nan)[..., None]
