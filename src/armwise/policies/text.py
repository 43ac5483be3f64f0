"""Policy text: a Python-style call that is parsed and never evaluated. Bare words are strings."""

import ast
import dataclasses
import re
from typing import Any, get_origin, get_type_hints

from armwise.policies.base import REGISTRY, Policy, suggestion

LONGEST_TEXT = 100_000
_MOST_BRACKETS = 1_000
# `scope=global` is natural to write, but `global` is a Python keyword. Quoted text is matched to be kept.
_GLOBAL = re.compile(r"""('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")|\bglobal\b""")


def parse_policy(text: "str | Policy") -> Policy:
    """The policy that some text names, such as `linucb(alpha=0.3, scope=user)`."""
    if isinstance(text, Policy):
        return text
    if not isinstance(text, str):
        raise ValueError(f"a policy is text such as 'auto' or an armwise.PythonPolicy, not {text!r:.60}")
    if len(text) > LONGEST_TEXT or text.count("(") > _MOST_BRACKETS:
        raise ValueError(f"policy text is limited to {LONGEST_TEXT:,} characters and {_MOST_BRACKETS:,} calls")
    try:
        tree = ast.parse(_GLOBAL.sub(lambda match: match[1] or "'global'", text.strip()), mode="eval")
        return _policy(tree.body)
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError(f"cannot read the policy {text!r:.80}: write it like linucb(alpha=0.3)") from None


def _policy(node: ast.expr) -> Policy:
    call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
    if not isinstance(call.func, ast.Name):
        raise SyntaxError
    if call.func.id not in REGISTRY:
        raise ValueError(f"there is no policy {call.func.id!r:.60}: {suggestion(call.func.id, sorted(REGISTRY))}")
    kind = REGISTRY[call.func.id]
    parameters = dataclasses.fields(kind)
    ordered = [parameter.name for parameter in parameters if not parameter.kw_only]
    if kind.unnamed and get_origin(get_type_hints(kind)[kind.unnamed]) is tuple:
        values: dict[str, Any] = {kind.unnamed: tuple(_policy(member) for member in call.args)}
    elif len(call.args) > len(ordered):
        raise ValueError(f"{kind.name} takes at most {len(ordered)} values without names")
    else:
        values = {name: _value(argument) for name, argument in zip(ordered, call.args, strict=False)}
    known = [parameter.name for parameter in parameters]
    for argument in call.keywords:
        if argument.arg is None or argument.arg not in known:
            raise ValueError(f"{kind.name} has no parameter {argument.arg!r}: {suggestion(str(argument.arg), known)}")
        if argument.arg in values:
            raise ValueError(f"{kind.name} was given {argument.arg} twice")
        values[argument.arg] = _value(argument.value)
    for parameter in parameters:
        if parameter.name not in values and parameter.default is dataclasses.MISSING is parameter.default_factory:
            raise ValueError(f"{kind.name} needs {parameter.name}, as in {kind.name}({parameter.name}=...)")
    return kind(**values)


def _value(node: ast.expr | None) -> Any:
    if isinstance(node, ast.Name):
        return {"true": True, "false": False}.get(node.id, node.id)
    if isinstance(node, ast.Dict):
        names = [_value(name) for name in node.keys]
        if all(isinstance(name, str | int) for name in names):
            return dict(zip(names, map(_value, node.values), strict=True))
    if isinstance(node, ast.Constant) and isinstance(node.value, str | int | float | None):
        return node.value
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        number = _value(node.operand)
        if isinstance(number, int | float):
            return -number
    raise SyntaxError
