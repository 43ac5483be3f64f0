"""Tables, JSON and progress on the terminal."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

    from armwise.report.result import Result

_PIPED_WIDTH = 200


def print_json(value: Any) -> None:
    import msgspec

    print(msgspec.json.format(msgspec.json.encode(value)).decode())


def printable(value: object) -> str:
    """Users' text with its control characters spelled out, so that it cannot drive the terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(value))


def print_table(table: "pl.DataFrame", title: str | None = None) -> None:
    """Print a frame of formatted cells."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from armwise.report.page import text_columns

    console = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else _PIPED_WIDTH)
    heads = list(map(printable, table.columns))
    columns = [["–" if cell is None else printable(cell) for cell in column] for column in table]
    natural = [max(map(len, [head, *cells])) for head, cells in zip(heads, columns, strict=True)]
    tight = [max(map(len, ["", *head.split(), *cells])) for head, cells in zip(heads, columns, strict=True)]
    # On a narrow screen, headings wrap before figures do.
    is_tight = sum(natural) + 3 * len(heads) > console.width >= sum(tight) + 2 * len(heads)
    drawn = Table(box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 0 if is_tight else 1))
    for index, (head, is_text) in enumerate(zip(heads, text_columns(table), strict=True)):
        width = tight[index] + (index > 0) if is_tight else None
        drawn.add_column(head, justify="left" if is_text else "right", overflow="fold", width=width)
    for row in zip(*columns, strict=True):
        drawn.add_row(*row)
    if title:
        print(printable(title))
    console.print(drawn)


def print_reading(reading: Sequence[tuple[str, str]], notes: Sequence[str]) -> None:
    """How a log's columns were read, those read alike on one row; then what was assumed."""
    import polars as pl

    columns = pl.DataFrame(list(reading), schema={"column": pl.String, "read as": pl.String}, orient="row")
    print_table(columns.group_by("read as", maintain_order=True).agg(pl.col("column").str.join(", ")))
    for note in notes:
        print(printable(note))
    print()


def check_report(report: Path | None, *inputs: Any) -> None:
    """Refuse a report that cannot be written, or would replace an input, before the work is done."""
    if report:
        from armwise.data.exports import check_target

        check_target(report, *inputs)


@contextmanager
def reporting(write: Callable[[Path], None], report: Path | None, as_json: bool) -> Iterator[None]:
    """Print results inside. The report is written first, so that a reader who stops early (`| head`) keeps it."""
    if report:
        write(report)
    yield
    if report:
        print(f"Report: {report}", file=sys.stderr if as_json else sys.stdout)


def show(result: "Result", report: Path | None, as_json: bool, preface: Callable[[], None] | None = None) -> None:
    with reporting(result.report, report, as_json):
        if as_json:
            print_json(result.to_dict())
            return
        if preface:
            preface()
        tables = result.summaries()
        if result.title not in tables:
            print(printable(result.title), end="\n\n")
        for heading, table in tables.items():
            print_table(table, heading)
        print(printable(result.verdict))


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share done. Nothing is drawn unless standard error is a terminal."""
    if not sys.stderr.isatty():
        yield lambda share: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = (SpinnerColumn(), *Progress.get_default_columns()[:3], TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=1)
        yield lambda share: bar.update(task, completed=share)
