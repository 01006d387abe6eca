"""Arguments, options and printing that several commands share."""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from edge_cl.settings import DEVICES
from edge_cl.sources.item import Skipped

PATH = click.Path(path_type=Path)
model_argument = click.argument("model", type=PATH)
sources_argument = click.argument(
    "sources", metavar="SOURCE...", type=PATH, nargs=-1, required=True
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
label_option = click.option(
    "--label", help="The class of all these images, in place of folder names."
)
device_option = click.option(
    "--device",
    type=click.Choice(DEVICES),
    default="auto",
    show_default=True,
    help="Where to compute.",
)


def path_option(name: str, metavar: str, help: str, **others: Any) -> Callable[[Any], Any]:
    return click.option(name, type=PATH, metavar=metavar, help=help, **others)


def print_json(document: object) -> None:
    click.echo(json.dumps(document))


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(printable(line))


def print_columns(*cells: str) -> None:
    click.echo("\t".join(map(printable, cells)))


def print_report(report: Any, lines: Iterable[str], as_json: bool) -> None:
    """Name any skipped files, and print a command's dataclass as JSON or else the lines."""
    report_skipped(getattr(report, "skipped", ()))
    if as_json:
        print_json(document_of(report))
    else:
        print_lines(lines)


def document_of(report: Any) -> dict[str, Any]:
    document = asdict(report)
    if "skipped" in document:
        document["skipped"] = [entry._asdict() for entry in report.skipped]
    return document


def print_fields(fields: dict[str, str]) -> None:
    print_lines(field_lines(fields))


def field_lines(fields: dict[str, str]) -> list[str]:
    return [f"{name:<11}{text}" for name, text in fields.items()]


def note(text: str) -> None:
    """Print to standard error, which leaves standard output to the results."""
    click.echo(printable(text), err=True)


def printable(text: str) -> str:
    """Keep a file name or a label from steering the terminal or splitting a line."""
    return "".join(c if c.isprintable() or c in "\u200c\u200d" else ascii(c)[1:-1] for c in text)


def report_skipped(skipped: Iterable[Skipped]) -> None:
    for path, reason in skipped:
        note(f"Skipped {path}: {reason}")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.1f} MB"
