"""The flags that say how to read a log, defined once for every command that reads one."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

Command = Callable[..., None]


def _flag(metavar: str, text: str, kind: Any = str) -> Any:
    return Annotated[kind | None, typer.Option(metavar=metavar, help=text)]


LogPath = Annotated[
    str, typer.Argument(metavar="LOG", help="A file, a folder or a quoted pattern such as 'logs/*.gz'.")
]
FLAGS = {
    "action": _flag("COLUMN", "What was shown. [default: action, item_id, arm...]"),
    "reward": _flag("COLUMN", "What it earned. [default: reward, click, revenue...]"),
    "probability": _flag("COLUMN", "The chance that it was shown. [default: probability, pscore...]"),
    "user": _flag("COLUMN", "Who saw it. [default: user, user_id...]"),
    "timestamp": _flag("COLUMN", "When. [default: timestamp, time, date...]"),
    "candidates": _flag("COLUMN", "What could have been shown. [default: candidates, pool...]"),
    "position": _flag("COLUMN", "Its slot on the page. [default: position, slot]"),
    "ignore": _flag("COLUMN", "A column to leave out. Repeatable.", list[str]),
    "keep": _flag("COLUMN", "Use a column that seems to give the reward away. Repeatable.", list[str]),
    "categorical": _flag("COLUMN", "A column whose numbers are categories. Repeatable.", list[str]),
    "items": _flag("FILE", "A table of items' features."),
    "rewards": _flag("FILE", "A second table with a row for each purchase."),
    "on": _flag("KEYS", "The columns that tie purchases to impressions, such as user_id,item_id.", list[str]),
    "window": _flag("TIME", "How long after an impression a purchase counts, such as 30m or 7d."),
    "default_reward": _flag("NUMBER", "What an empty reward cell stands for.", float),
    "encoding": _flag("NAME", "The text's encoding, such as cp1252 or utf-16. [default: utf-8]"),
    "decimal": _flag("MARK", "The decimal mark, . or , where numbers such as 1,234 do not tell."),
    "time_format": _flag("FORMAT", "day-first, month-first, seconds, days, excel, or a pattern such as %d.%m.%y"),
    "sheet": _flag("NAME", "The sheet of a workbook."),
}


def with_log_options(*names: str) -> Callable[[Command], Command]:
    """Give a command the flags (all, or those named) in place of its parameter `log_options`.

    That parameter receives a dict of the flags that were set.
    """
    return functools.partial(_with_flags, {name: FLAGS[name] for name in names or FLAGS})


def _with_flags(flags: dict[str, Any], command: Command) -> Command:
    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        values = {name: arguments.pop(name) for name in flags}
        command(**arguments, log_options={name: value for name, value in values.items() if value is not None})

    keyword = inspect.Parameter.KEYWORD_ONLY
    own = [p.replace(kind=keyword) for p in inspect.signature(command).parameters.values() if p.name != "log_options"]
    added = [inspect.Parameter(name, keyword, default=None, annotation=flag) for name, flag in flags.items()]
    vars(run)["__signature__"] = inspect.Signature(own + added)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in own + added}
    return run
