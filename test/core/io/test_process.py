"""What becomes of the process that hosts the library. Each case needs a fresh one."""

import json
import platform
import subprocess
import sys

import pytest
from support import small_camera

from synlf_core.calibration import save_calibration
from synlf_core.io.images import write_image

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="looks at glibc's heap")

HOST = """
import json, logging, os, signal, sys, warnings
# What other libraries do when they are imported is their own affair.
import cv2, matplotlib.figure, numpy, PIL.Image, rosbags.rosbag2, scipy.ndimage, scipy.spatial, tifffile, torch

def keeps_freed_memory():
    def size(): return int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
    block = numpy.empty(2**30, "u1")
    before = size()
    del block
    return before - size() < 2**29

def state():
    return {
        "heap": keeps_freed_memory(),
        "opencv log": getattr(cv2.utils, "logging", cv2).getLogLevel(),
        "tifffile log": logging.getLogger("tifffile").level,
        "root log": (logging.root.level, list(logging.root.handlers)),
        "threads": (torch.get_num_threads(), torch.get_num_interop_threads(), cv2.getNumThreads()),
        "torch": (torch.is_grad_enabled(), torch.get_default_dtype(), torch.get_float32_matmul_precision(),
                  torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32),
        "seeds": (torch.initial_seed(), numpy.random.get_state()[1].tolist()),
        "numpy errors": numpy.geterr(),
        "matplotlib": dict.copy(matplotlib.rcParams),
        "warnings": list(warnings.filters),
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "pillow": PIL.Image.MAX_IMAGE_PIXELS,
        "environment": dict(os.environ),
    }

before = state()
exec(sys.argv[1])
print(json.dumps([name for name, value in state().items() if value != before[name]]))
"""
USE = """
import synlf_core.bags.processing, synlf_core.bags.report, synlf_core.cli.main, synlf_core.evaluation.scoring
from synlf_core import DepthPipeline
from synlf_core.io.images import read_image
assert DepthPipeline.load("camera.yaml", device="cpu")(read_image("raw.png")).points is not None
"""


def changed_by(code, folder):
    root = f"import sys; sys.path[:0] = {sys.path!r}\n"
    printed = subprocess.check_output([sys.executable, "-c", root + HOST, code], cwd=folder, text=True)
    return json.loads(printed.splitlines()[-1])


def test_the_library_changes_nothing(tmp_path):
    save_calibration(small_camera.calibration(), tmp_path / "camera.yaml")
    write_image(tmp_path / "raw.png", small_camera.raw())
    assert changed_by(USE, tmp_path) == []


@pytest.mark.parametrize(
    "code",
    [
        "from synlf_core.io.process import tune_process; tune_process()",
        "from synlf_core.cli.main import main; main(['bag', 'missing', '--out', 'out'])",
    ],
    ids=["a program that asks", "a command"],
)
def test_tuning_changes_what_it_says(tmp_path, code):
    assert changed_by(code, tmp_path) == ["heap", "opencv log", "tifffile log"]


def test_a_tuned_process_can_give_back_a_hole_in_its_heap():
    program = """
import numpy
from synlf_core.io.process import release_freed_memory, tune_process
def resident_pages(): return int(open("/proc/self/statm").read().split()[1])
tune_process()
hole, above = numpy.ones(2**28, "u1"), numpy.ones(2**24, "u1")
del hole
kept = resident_pages()
release_freed_memory()
print(resident_pages() / kept)
"""
    assert float(subprocess.check_output([sys.executable, "-c", program])) < 0.5
