import sys

import pytest

from synlf_core.cli.main import main


@pytest.mark.parametrize("command", ["view", "fuse"])
def test_without_open3d_the_message_says_how_to_install_it(monkeypatch, capsys, command):
    for name in [name for name in sys.modules if name.startswith("synlf_core.viewing")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "open3d", None)
    assert main([command, "input", "--out", "output"]) == 1
    assert 'pip install ".[open3d]"' in capsys.readouterr().err
