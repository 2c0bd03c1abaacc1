"""Options that several commands share."""

import argparse
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from synlf_core.errors import SynLFError

Model = TypeVar("Model", bound=BaseModel)


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help="auto (CUDA where there is one), cpu or cuda[:N]")


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default="fast", help="a shipped model's name, or a file (default: fast)")
    add_device(parser)


def add_disparity_range(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--disparity-range",
        type=float,
        nargs=2,
        metavar=("LOW", "HIGH"),
        help=f"pixels per view step to search (default: {default})",
    )


def _flag(field_name: str) -> str:
    return "--" + field_name.replace("_", "-")


def add_fields(parser: argparse.ArgumentParser, model: type[BaseModel]) -> None:
    """One option for each field of `model`."""
    for name, field in model.model_fields.items():
        default = "" if field.default is None else f" (default: {field.default})"
        parser.add_argument(
            _flag(name),
            action=argparse.BooleanOptionalAction if field.annotation is bool else "store",
            help=f"{field.description}{default}".replace("%", "%%"),
        )


def from_fields(args: argparse.Namespace, model: type[Model]) -> Model:
    given = {name: value for name in model.model_fields if (value := getattr(args, name)) is not None}
    try:
        return model.model_validate(given)
    except ValidationError as error:
        problems = (" ".join([*(_flag(str(name)) for name in found["loc"]), found["msg"]]) for found in error.errors())
        raise SynLFError("; ".join(problems) + ". See --help.") from error
