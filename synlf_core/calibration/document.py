"""Between a calibration and its YAML text, which is the same in a file and in a message."""

import difflib
import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, events
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from synlf_core.calibration.model import Calibration, EncodedImage, Section
from synlf_core.errors import SynLFError, is_out_of_memory

FORMAT_VERSION = 1
MAX_TEXT_BYTES = 65536
MAX_NESTING = 8
MAX_ALIASES = 16  # aliases of aliases multiply
IMAGE_KEYS = ("white_image", "dark_image", "mask_image")


@contextmanager
def refusing(source: str) -> Iterator[None]:
    """Whatever a calibration holds, only a SynLFError comes out, in text that a log and a ROS message can carry."""
    try:
        yield
    except Exception as error:  # the decoders of images and paths raise many kinds
        text = str(error)
        if is_out_of_memory(error):
            text = f"{source}: there is too little memory to load it. Close other programs."
        elif not isinstance(error, SynLFError):
            text = f"{source}: cannot be read ({error!r:.200}). Check its path and its images, or make it again."
        raise SynLFError("".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)) from None


def parse_document(text: str | bytes, source: str) -> CommentedMap:
    """The YAML's keys and comments, once it is known to be a calibration in a format that we read."""
    if len(text) > MAX_TEXT_BYTES:
        raise SynLFError(f"{source}: larger than a calibration's limit of 64 KiB. Give the calibration's YAML file.")
    try:
        _check_complexity(text)
        document = YAML().load(text)
    except Exception as error:  # odd tags, escapes and directives raise anything from AssertionError to KeyError
        mark = getattr(error, "problem_mark", None)
        cause = f"line {mark.line + 1}: {getattr(error, 'problem', '')}" if mark else str(error).partition("\n")[0]
        raise SynLFError(f"{source}: not valid YAML ({cause:.200}). Correct it, and save it as UTF-8.") from None
    if not isinstance(document, CommentedMap) or "format_version" not in document or len(document) < 2:
        raise SynLFError(
            f"{source}: empty, half-written or not a calibration: it needs `format_version: {FORMAT_VERSION}` and "
            "at least one section. Complete it, or make one with `synlf calibrate grid`."
        )
    if document["format_version"] not in (FORMAT_VERSION, str(FORMAT_VERSION)):
        raise SynLFError(
            f"{source}: format_version is {document['format_version']!r:.40}, but this release reads only "
            f"{FORMAT_VERSION}. Correct it, or upgrade SynLF."
        )
    for key in IMAGE_KEYS:
        if not isinstance(name := document.get(key), str | None) or "\0" in (name or ""):
            raise SynLFError(f"{source}: {key} is not a file name. Name an image beside the calibration.")
    return document


def _check_complexity(text: str | bytes) -> None:
    """Before loading, which a few lines of nested aliases could keep busy for ever."""
    nesting = aliases = 0
    for event in YAML().parse(text):
        nesting += isinstance(event, events.CollectionStartEvent) - isinstance(event, events.CollectionEndEvent)
        aliases += isinstance(event, events.AliasEvent)
        if nesting > MAX_NESTING or aliases > MAX_ALIASES:
            raise ValueError(f"beyond the limit of {MAX_NESTING} levels or of {MAX_ALIASES} aliases")


def from_document(document: CommentedMap, images: Mapping[str, EncodedImage | None], source: str) -> Calibration:
    values = {key: value for key, value in document.items() if key != "format_version"}
    for key, value in values.items():
        if value is None and key in Calibration.model_fields:  # a file cut off after "depth:"
            raise SynLFError(f"{source}: {key} is empty. Complete it, or remove the line.")
    try:
        return Calibration.model_validate({**values, **images})
    except ValidationError as error:
        raise SynLFError(f"{source}: {explain(error)}. Correct the calibration.") from None


def explain(error: ValidationError) -> str:
    """Each fault with its key, on one line."""
    known = [key for section in Section.__subclasses__() for key in section.model_fields]
    faults = []
    for fault in error.errors()[:5]:
        key = ".".join(map(str, fault["loc"]))
        if fault["type"] in ("extra_forbidden", "invalid_key"):
            typed = str(fault["loc"][-1])
            close = [name for name in difflib.get_close_matches(typed, known, 1) if name != typed]
            faults.append(f"{key} is not a known key" + (f" (did you mean {close[0]}?)" if close else ""))
        elif fault["type"] == "missing":
            faults.append(f"{key} is missing")
        else:
            cause = fault["msg"].removeprefix("Value error, ").rstrip(".")
            if isinstance(fault["input"], str | int | float):
                cause += f", not {fault['input']!r:.40}"
            faults.append(f"{key}: {cause}" if key else cause)
    return "; ".join(faults)


def to_text(calibration: Calibration, image_names: Mapping[str, str], document: CommentedMap | None = None) -> str:
    """Given the `document` that it replaces, the text keeps that one's comments and order."""
    values = calibration.model_dump(mode="json", exclude=set(IMAGE_KEYS), exclude_none=True)
    if document is None:
        document = CommentedMap(format_version=FORMAT_VERSION)
        document.yaml_add_eol_comment("keep this line last: a half-written file then lacks it", "format_version")
    _update(document, {**values, **image_names, "format_version": FORMAT_VERSION})
    yaml, text = YAML(), io.StringIO()
    yaml.width = 120
    yaml.dump(document, text)
    return text.getvalue()


def _update(mapping: CommentedMap, values: Mapping[str, Any]) -> None:
    values = {key: value for key, value in values.items() if value != []}
    for key in set(mapping) - set(values):
        del mapping[key]
    for key, value in values.items():
        if key not in mapping:
            before_version = list(mapping)[-1:] == ["format_version"]
            mapping.insert(len(mapping) - before_version, key, None)
        if isinstance(value, dict):
            mapping[key] = mapping[key] if isinstance(mapping[key], CommentedMap) else CommentedMap()
            _update(mapping[key], value)
        elif isinstance(value, list):
            if not isinstance(mapping[key], CommentedSeq) or len(mapping[key]) != len(value):
                mapping[key] = CommentedSeq(value)
                mapping[key].fa.set_flow_style()
            for index, number in enumerate(value):
                mapping[key][index] = number
        else:  # even if equal: ruamel would write a number that it read with its last digit changed
            mapping[key] = value
