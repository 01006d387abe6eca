"""Arguments, options and printing that several commands share."""

import json
from collections.abc import Iterable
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


def print_json(document: object) -> None:
    click.echo(json.dumps(document))


def print_report(report: Any) -> None:
    """Print a dataclass that has a list of skipped files."""
    print_json(vars(report) | {"skipped": [entry._asdict() for entry in report.skipped]})


def print_fields(fields: dict[str, str]) -> None:
    for name, text in fields.items():
        click.echo(printable(f"{name:<11}{text}"))


def printable(text: str) -> str:
    """Keep a file name or a label from steering the terminal or splitting a line."""
    return "".join(c if c.isprintable() or c in "\u200c\u200d" else ascii(c)[1:-1] for c in text)


def report_skipped(skipped: Iterable[Skipped]) -> None:
    for path, reason in skipped:
        click.echo(printable(f"Skipped {path}: {reason}"), err=True)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.1f} MB"
