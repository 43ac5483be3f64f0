"""A policy is a frozen set of parameters that names its models and explorers."""

import dataclasses
import difflib
import keyword
import numbers
import sys
import types
from dataclasses import MISSING, dataclass, field
from typing import (
    Any,
    ClassVar,
    Literal,
    NamedTuple,
    TypeVar,
    Union,
    dataclass_transform,
    get_args,
    get_origin,
    get_type_hints,
)

from armwise.ensembles.base import Mixer
from armwise.explorers.base import Explorer
from armwise.models.base import Recipe, Setting

REGISTRY: dict[str, type["Policy"]] = {}
Registered = TypeVar("Registered", bound=type["Policy"])


class Member(NamedTuple):
    """One way of deciding: a model, an explorer, and the policy that they came from."""

    policy: "Policy"
    recipe: Recipe
    explorer: Explorer


@dataclass(frozen=True, repr=False)
class Policy:
    """Every policy takes `floor`: the share of decisions that are drawn uniformly."""

    floor: float = field(default=0.0, kw_only=True)

    name: ClassVar[str]
    unnamed: ClassVar[str | None] = None  # the parameter that is written without its name
    conformance: ClassVar[tuple[str, ...]] = ()  # settings for the shared tests, if the bare name is not enough

    def __post_init__(self) -> None:
        hints = get_type_hints(type(self))
        for parameter in dataclasses.fields(self):
            object.__setattr__(self, parameter.name, self._typed(parameter.name, hints[parameter.name]))
        self.require(0 <= self.floor <= 1, "floor", "between 0 and 1")
        self.check()

    def check(self) -> None:
        """Refuse parameters that are out of range, through `require`."""

    def members(self) -> list[Member]:
        raise NotImplementedError

    def mixer(self, setting: Setting) -> Mixer:
        return Mixer(1)

    @property
    def clicks_only(self) -> bool:
        """Whether rewards other than 0 and 1 are refused."""
        return False

    @property
    def needs_graph(self) -> bool:
        return False

    def require(self, holds: bool, parameter: str, wanted: str) -> None:
        if not holds:
            raise ValueError(f"{self.name}: {parameter} must be {wanted}, not {getattr(self, parameter)!r:.60}")

    def text(self, *, whole: bool = False) -> str:
        """Policy text. `whole` spells out the defaults too, so that it outlives a change of them."""
        arguments = []
        for parameter in sorted(dataclasses.fields(self), key=lambda one: (one.kw_only, one.name == "floor")):
            value = getattr(self, parameter.name)
            if parameter.name == self.unnamed:
                arguments += [_spelled(one, whole) for one in (value if isinstance(value, tuple) else [value])]
            elif whole or parameter.default is MISSING or value != parameter.default:
                arguments.append(f"{parameter.name}={_spelled(value, whole)}")
        return f"{self.name}({', '.join(arguments)})" if arguments else self.name

    @classmethod
    def synopsis(cls) -> dict[str, str]:
        parameters = [
            parameter.name
            if parameter.default in (MISSING, ())
            else f"{parameter.name}={_spelled(parameter.default, False)}"
            for parameter in dataclasses.fields(cls)
            if parameter.name != "floor"
        ]
        return {
            "policy": cls.name,
            "parameters": ", ".join(parameters),
            "summary": str(cls.__doc__).splitlines()[0],
        }

    def __repr__(self) -> str:
        return self.text()

    def _typed(self, parameter: str, hint: Any) -> Any:
        value = getattr(self, parameter)
        kinds = get_args(hint) if get_origin(hint) in (Union, types.UnionType) else (hint,)
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if get_origin(hint) is Literal:
            self.require(value in get_args(hint), parameter, f"one of {', '.join(get_args(hint))}")
        elif float in kinds and (is_number or len(kinds) == 1):
            self.require(is_number and abs(value) <= sys.float_info.max, parameter, "a finite number")
            return float(value)
        elif int in kinds and (is_number or len(kinds) == 1):
            self.require(is_number and abs(value) < 2**63 and value == int(value), parameter, "a whole number")
            return int(value)
        elif hint is bool:
            self.require(isinstance(value, bool), parameter, "True or False")
        return value


@dataclass_transform(frozen_default=True)
def register(kind: Registered) -> Registered:
    """Make a policy class a dataclass, known to policy text and to the conformance suite."""
    dataclass(frozen=True, repr=False)(kind)
    REGISTRY[kind.name] = kind
    return kind


def suggestion(word: str, known: list[str]) -> str:
    close = difflib.get_close_matches(word.lower(), known, n=1)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(known)}"


def _spelled(value: Any, whole: bool) -> str:
    if isinstance(value, Policy):
        return value.text(whole=whole)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name!r}: {_spelled(one, whole)}" for name, one in value.items()) + "}"
    is_word = isinstance(value, str) and value.isascii() and value.isidentifier()
    if is_word and (value == "global" or not keyword.iskeyword(value)) and value not in ("true", "false"):
        return str(value)
    return repr(value)
