"""synlf_ros/Calibration."""

from importlib.resources import files
from typing import Any

import numpy as np

from synlf_core.calibration import Calibration, pack_calibration, unpack_calibration
from synlf_core.calibration.document import IMAGE_KEYS
from synlf_core.errors import SynLFError, naming
from synlf_core.lenslet.usable import check_usable
from synlf_core.messages.fields import Fields

DEFINITIONS = {
    f"synlf_ros/msg/{name}": files(__package__).joinpath(f"{name}.msg").read_text(encoding="utf-8")
    for name in ("Calibration", "CalibrationFile")
}
"""The text of our .msg files by type name, for readers and writers of bags."""


def calibration_fields(calibration: Calibration, source: str) -> Fields:
    images = pack_calibration(calibration)._asdict()
    return {
        "source": source,
        "yaml": images.pop("yaml"),
        "files": [{"key": key, "data": np.frombuffer(data, np.uint8)} for key, data in images.items() if data],
    }


def read_calibration(message: Any) -> Calibration:
    images = {file.key: file.data for file in message.files}
    source = message.source or "The calibration message"
    return unpack_calibration(message.yaml, **{key: images.get(key, b"") for key in IMAGE_KEYS}, source=source)


def require_metric(calibration: Calibration, source: str) -> Calibration:
    """The calibration, if a pipeline will turn raw frames into depth and points with it."""
    missing = [key for key in ("sensor", "grid", "depth", "camera") if getattr(calibration, key) is None]
    if calibration.grid and calibration.grid.origin_px is None:
        missing.append("grid.origin_px")
    if missing:
        raise SynLFError(
            f"{source}: gives no metric depth without {' and '.join(missing)}. Complete it with "
            "`synlf calibrate grid`, then `synlf calibrate board` or `synlf calibrate depth`."
        )
    with naming(source):
        check_usable(calibration)
    return calibration
