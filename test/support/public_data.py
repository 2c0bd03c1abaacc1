"""Where the public data sets are. Tests that read one skip without it."""

import os
from pathlib import Path

import pytest

ROOT = Path(os.environ.get("SYNLF_TEST_DATA", "$SYNLF_TEST_DATA")).resolve()


def needs(folder):
    return pytest.mark.skipif(not folder.is_dir(), reason=f"no {folder.relative_to(ROOT)} in $SYNLF_TEST_DATA")
