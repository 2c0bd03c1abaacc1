"""The pieces that a network is compiled in. Iterations reuse them, so they compile far sooner than the whole."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar, cast

import torch

Function = TypeVar("Function", bound=Callable[..., Any])
Runner = Callable[[Callable[..., Any], tuple[Any, ...]], Any]
"""Takes a piece's plain function and its arguments, and gives what the function would."""

_runner: ContextVar[Runner | None] = ContextVar("runner", default=None)


def piece(function: Function) -> Function:
    """Marks a function that changes none of its arguments, and takes them by position."""

    @wraps(function)
    def call(*arguments: Any) -> Any:
        runner = None if torch.compiler.is_compiling() else _runner.get()
        return function(*arguments) if runner is None else runner(function, arguments)

    return cast(Function, call)


@contextmanager
def pieces_run_by(runner: Runner | None) -> Iterator[None]:
    token = _runner.set(runner)
    try:
        yield
    finally:
        _runner.reset(token)
