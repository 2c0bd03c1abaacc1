"""Which wheels scripts/pack-wheels chooses, with a table in place of the registry."""

import runpy
from argparse import Namespace
from pathlib import Path

import pytest

NEEDS = {
    "synlf": ["torch>=2", "numpy>=1.26", "pydantic>=2.6", "open3d; extra == 'open3d'"],
    "pydantic": ["typing-extensions>=4.15", "numpy", "tomli; python_version < '3.11'"],
}


@pytest.mark.parametrize(
    ("python", "installed", "expected"),
    [
        ("3.12", "numpy, pytest, hypothesis, typing-extensions", ["pydantic", "typing-extensions"]),
        ("3.10", "numpy==1.21\npytest==8.0\nhypothesis==6.0\ntyping_extensions==4.15", ["numpy", "pydantic", "tomli"]),
    ],
)
def test_it_packs_what_that_machine_lacks_or_may_have_too_old(tmp_path, python, installed, expected):
    script, packed = runpy.run_path(str(Path(__file__).parents[2] / "scripts/pack-wheels"))["pack"].__globals__, []
    script["requires"] = NEEDS.get
    script["download"] = lambda requirement, *_: packed.append(requirement.name) or NEEDS.get(requirement.name, [])
    (tmp_path / "list").write_text(installed)
    script["pack"](Namespace(python=python, machine="x86_64"), script["read_installed"](tmp_path / "list"), tmp_path)
    assert packed == expected
