"""A robot's installation has no `tools` extra."""

import subprocess
import sys

from synlf_core.cli.main import TOOLS_EXTRA


def synlf(*words):
    code = (
        f"import sys; sys.modules.update(dict.fromkeys({TOOLS_EXTRA}));"
        "import synlf_core.messages, synlf_core.cli.main as cli; sys.exit(cli.main())"
    )
    return subprocess.run([sys.executable, "-c", code, *map(str, words)], capture_output=True, text=True)


def test_the_demo_and_inference_need_none_of_it(tmp_path):
    assert synlf("demo", "--out", tmp_path).stderr == ""
    inference = synlf(
        "infer", tmp_path / "raw.png", "--calibration", tmp_path / "calibration.yaml", "--out", tmp_path / "result"
    )
    assert inference.returncode == 0, inference.stderr


def test_a_command_that_needs_it_says_how_to_install_it(tmp_path):
    training = synlf("train", "--out", tmp_path / "run")
    assert training.returncode == 1
    assert 'pip install ".[tools]"' in training.stderr
    assert not any(tmp_path.iterdir())
