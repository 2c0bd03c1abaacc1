"""The table of where the flange was for each capture."""

import csv
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from synlf_core.errors import SynLFError

COLUMNS = ("image", "x", "y", "z", "qx", "qy", "qz", "qw")
DELIMITERS = ",;\t|"
MAX_BYTES = 2**20
MAX_REACH_M = 20.0


def read_flange_poses(path: Path) -> dict[Path, np.ndarray]:
    """Each image, found beside the table, with its 4x4 pose."""
    if path.stat().st_size > MAX_BYTES:
        raise SynLFError(f"{path}: larger than a pose table's limit of 1 MiB. Give the CSV file of the poses.")
    try:
        rows = _rows_from_header(path.read_text("utf-8-sig").splitlines())
    except (UnicodeError, csv.Error):
        raise SynLFError(f"{path}: not CSV text in UTF-8. Save it as that.") from None
    header = [name.lower() for name in rows[0][1]] if rows else []
    if any(header.count(name) != 1 for name in COLUMNS) or len(rows) < 2:
        raise SynLFError(
            f"{path}: the first line must name the columns {','.join(COLUMNS)}, once each, "
            "and each further line give one capture."
        )
    poses: dict[Path, np.ndarray] = {}
    for line, row in rows[1:]:
        cells, where = dict(zip(header, row, strict=False)), f"{path}, line {line}"
        if any(row[len(header) :]) or not all(cells.get(name) for name in COLUMNS):
            raise SynLFError(f"{where}: it needs one value under each of {','.join(COLUMNS)}. Correct or remove it.")
        image = path.parent / cells["image"]
        if image in poses:
            raise SynLFError(f"{where}: {cells['image']} is listed twice. Give each capture one line.")
        poses[image] = _pose([cells[name] for name in COLUMNS[1:]], where)
    return poses


def _rows_from_header(lines: list[str]) -> list[tuple[int, list[str]]]:
    """Each row that is not empty, with its line number. A title, or a spreadsheet's `sep=` line, may come first."""
    for delimiter in DELIMITERS:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()]
        for index, (_, row) in enumerate(rows):
            if {name.lower() for name in row}.issuperset(COLUMNS):
                return rows[index:]
    return []


def _number(cell: str, where: str) -> float:
    """No value here reaches a thousand, so a comma is a decimal one."""
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        raise SynLFError(f"{where}: {cell!r} is not a number. Write plain numbers, such as -0.125.") from None


def _pose(cells: list[str], where: str) -> np.ndarray:
    position_m, quaternion = np.split(np.array([_number(cell, where) for cell in cells]), [3])
    if not np.abs(position_m).max() < MAX_REACH_M:
        raise SynLFError(f"{where}: x, y and z are not within {MAX_REACH_M:g} m of the base. Give them in metres.")
    if not abs(np.linalg.norm(quaternion) - 1) < 0.01:
        raise SynLFError(f"{where}: qx, qy, qz and qw do not have length 1. Give the rotation as a quaternion.")
    pose = np.eye(4)
    pose[:3] = np.c_[Rotation.from_quat(quaternion).as_matrix(), position_m]
    return pose
