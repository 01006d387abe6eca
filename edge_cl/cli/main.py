"""The `edge-cl` command."""

import logging
import os
import warnings
from typing import Any

import click

from edge_cl.cli.bench import bench
from edge_cl.cli.edit import forget, merge, rename, review, undo
from edge_cl.cli.evaluate import evaluate
from edge_cl.cli.export import export
from edge_cl.cli.learn import learn
from edge_cl.cli.predict import predict
from edge_cl.cli.profile import profile
from edge_cl.cli.run import run
from edge_cl.cli.status import status
from edge_cl.errors import EdgeCLError


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on this, as `| head` expects.
        except (EdgeCLError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise click.ClickException("Out of memory. Try a smaller --buffer.") from error


@click.group(
    cls=Commands,
    commands=[
        *(learn, predict, evaluate, status, export, profile, bench),
        *(run, review, rename, forget, undo, merge),
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="edge-cl")
def main() -> None:
    """Keep teaching an image classifier on the device where the images are.

    MODEL is a folder, which the first `learn` creates. A SOURCE is an image, a video, a folder
    with a sub-folder for each class, or a CSV manifest with the columns path,label.
    """
    # Beside another program, torch's threads would spin for long on one that has lost its core.
    os.environ.setdefault("GOMP_SPINCOUNT", "5000")
    # A damaged image is reported once, as skipped; odd metadata does not matter.
    warnings.filterwarnings("ignore", module="PIL")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("edge_cl").setLevel(logging.INFO)
