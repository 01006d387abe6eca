"""The `edge-cl` command."""

import logging
import os
import warnings
from collections import Counter
from typing import Any

import click

from edge_cl.cli.bench import bench
from edge_cl.cli.edit import forget, merge, rename, review, undo
from edge_cl.cli.evaluate import evaluate
from edge_cl.cli.export import export
from edge_cl.cli.labelling import audit, suggest
from edge_cl.cli.learn import learn
from edge_cl.cli.predict import predict
from edge_cl.cli.profile import profile
from edge_cl.cli.run import run
from edge_cl.cli.status import status
from edge_cl.errors import EdgeCLError
from edge_cl.sources.readings import AmbiguousSourceError

READ_LABELS = ("learn", "evaluate", "audit")


class Commands(click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _refuse_repeats(click.Context(command, ctx, name), rest)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on this, as `| head` expects.
        except AmbiguousSourceError as error:
            refused = ctx.invoked_subcommand if ctx.invoked_subcommand in READ_LABELS else "learn"
            raise click.ClickException(error.describe(refused)) from error
        except (EdgeCLError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise click.ClickException("Out of memory. Try a smaller --buffer.") from error


def _refuse_repeats(ctx: click.Context, args: list[str]) -> None:
    """Refuse a repeated option, of which click would silently keep the last value."""
    _, _, given = ctx.command.make_parser(ctx).parse_args(list(args))
    for option, times in Counter(given).items():
        takes_one = isinstance(option, click.Option) and not (option.multiple or option.is_flag)
        if takes_one and times > 1:
            raise click.UsageError(
                f"{option.opts[0]} is given more than once, but takes one value for the whole "
                "command. Give it once, or run one command for each value.",
                ctx,
            )


@click.group(
    cls=Commands,
    commands=[
        *(learn, predict, evaluate, status, export, profile, bench),
        *(run, suggest, audit, review, rename, forget, undo, merge),
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="edge-cl")
def main() -> None:
    """Keep teaching an image classifier on the device where the images are.

    MODEL is a folder, which the first `learn` creates. A SOURCE is an image, a video, a folder
    or zip file with a sub-folder for each class, or a label file such as a CSV of path,label.
    """
    # Beside another program, torch's threads would spin for long on one that has lost its core.
    os.environ.setdefault("GOMP_SPINCOUNT", "5000")
    # A damaged image is reported once, as skipped; odd metadata does not matter.
    warnings.filterwarnings("ignore", module="PIL")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("edge_cl").setLevel(logging.INFO)
