"""Scores as text."""

import math
from collections.abc import Mapping

DENSE_HEADINGS = {
    "mse_x100": "MSE×100",
    "badpix_0.07": "BadPix0.07",
    "badpix_0.03": "BadPix0.03",
    "confident_badpix_0.07": "BadPix0.07, surest 90%",
    "mae_mm": "MAE mm",
    "rmse_mm": "RMSE mm",
    "absrel_percent": "AbsRel %",
    "delta1_percent": "δ1 %",
    "coverage_percent": "finite %",
}
PUBLISHED_HEADINGS = {
    "right_percent": "right %",
    "false_percent": "false %",
    "sure_percent": "sure %",
    "sure_right_percent": "right, of sure %",
}


def table(title: str, rows: Mapping[str, Mapping[str, float]], headings: Mapping[str, str]) -> str:
    width = max(map(len, [title, *rows]))
    lines = ["  ".join([title.ljust(width), *headings.values()])]
    for name, figures in rows.items():
        values = (figures.get(key, math.nan) for key in headings)
        cells = ("-" if math.isnan(value) else f"{value:.2f}" for value in values)
        lines.append("  ".join([name.ljust(width), *map(str.rjust, cells, map(len, headings.values()))]))
    return "\n".join(lines)
