"""What differs between two calibrations, in words."""

from typing import Any

from synlf_core.calibration.model import EncodedImage, Section


def describe_changes(old: Section | None, new: Section | None, prefix: str = "") -> list[str]:
    """One line for each key of two calibrations, or of two like sections, that differs."""
    before, after = dict(old or ()), dict(new or ())
    lines = []
    for key in {**before, **after}:
        was, now = before.get(key), after.get(key)
        if isinstance(was or now, Section):
            lines += describe_changes(was, now, f"{key}.")
        elif was != now and (was or now):
            lines.append(f"{prefix}{key}: {_change(was, now)}")
    return lines


def _change(was: Any, now: Any) -> str:
    if isinstance(was or now, EncodedImage | tuple):
        return "replaced" if was and now else "added" if now else "removed"
    return " -> ".join("none" if value is None else str(value).lower() for value in (was, now))
