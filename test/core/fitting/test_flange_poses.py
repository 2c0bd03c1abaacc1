"""Pose tables as spreadsheets save them."""

import numpy as np
import pytest

from synlf_core.errors import SynLFError
from synlf_core.fitting.flange_poses import read_flange_poses

COMMAS = "image,x,y,z,qx,qy,qz,qw\na.png,0.5,-0.25,1e-1,0,0,0.6,0.8\n"
SEMICOLONS = "image;x;y;z;qx;qy;qz;qw\r\na.png;0,5;-0,25;1,00E-01;0;0;0,6;0,8\r\n"


@pytest.mark.parametrize(
    "text",
    [
        SEMICOLONS,
        SEMICOLONS.replace(";", "\t"),
        "sep=;\r\n" + SEMICOLONS,
        "\ufeffsep=,\n" + COMMAS,
        '"sep=|"\n' + COMMAS.replace(",", "|"),
        "Cell 3, left arm, in metres\n\n" + SEMICOLONS,
        COMMAS.replace("0.5", '"0,5"').replace("-0.25", "−0.25"),
    ],
)
def test_each_form_gives_the_pose(tmp_path, text):
    (tmp_path / "poses.csv").write_bytes(text.encode())
    ((image, flange),) = read_flange_poses(tmp_path / "poses.csv").items()
    assert image == tmp_path / "a.png"
    assert flange[:3] == pytest.approx(np.array([[0.28, -0.96, 0, 0.5], [0.96, 0.28, 0, -0.25], [0, 0, 1, 0.1]]))


@pytest.mark.parametrize("number", ["1.000,5", "1,000,5", "0,5 m"])
def test_what_is_no_plain_number_is_quoted_with_its_line(tmp_path, number):
    (tmp_path / "poses.csv").write_bytes(("sep=;\n" + SEMICOLONS.replace("0,5", number)).encode())
    with pytest.raises(SynLFError, match=f"line 3: '{number}' is not a number"):
        read_flange_poses(tmp_path / "poses.csv")
