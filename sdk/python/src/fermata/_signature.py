"""A function's arguments as a call's parameters, and back."""

import inspect
from collections.abc import Callable, Collection
from typing import Any

from ._records import Json


def split(
    function: Callable[..., Any], omit: Collection[str], args: tuple[Any, ...], kwargs: Json
) -> tuple[Json, Callable[[Json], Any]]:
    """Return the parameters to propose, and a way to call the function with the approved ones."""
    signature = inspect.signature(function)
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    hidden = {name: value for name, value in bound.arguments.items() if name in omit}
    rest = next((p.name for p in signature.parameters.values() if p.kind is p.VAR_KEYWORD), None)
    named = {name: value for name, value in bound.arguments.items() if name not in hidden and name != rest}
    extra = bound.arguments[rest] if rest and rest not in hidden else {}
    if clash := named.keys() & extra.keys():
        raise TypeError(f"the argument {clash.pop()} is given in two ways")

    def call(approved: Json) -> Any:
        left = dict(approved)
        positional: list[Any] = []
        keywords: Json = {}
        for name, p in signature.parameters.items():
            if p.kind is p.VAR_KEYWORD:
                keywords.update(hidden.get(name, {}))
            elif name not in hidden and name not in left:
                # Its default is not what the person saw.
                raise TypeError(f"not run: the edited call lacks the argument {name}")
            else:
                value = hidden[name] if name in hidden else left.pop(name)
                if p.kind is p.KEYWORD_ONLY:
                    keywords[name] = value
                else:
                    positional.extend(value if p.kind is p.VAR_POSITIONAL else [value])
        return function(*positional, **keywords, **left)

    return {**named, **extra}, call
