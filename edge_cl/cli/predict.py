import sys
from pathlib import Path

import click

from edge_cl.cli import shared
from edge_cl.errors import EdgeCLError
from edge_cl.learner import Learner
from edge_cl.sources.item import Skipped


@click.command()
@shared.model_argument
@shared.sources_argument
@click.option(
    "--top", type=click.IntRange(1), metavar="K", help="Also show the K likeliest labels."
)
@shared.path_option("--heatmaps", "DIR", "Draw where each image is unlike the good parts.")
@shared.device_option
@shared.json_option
def predict(
    model: Path,
    sources: tuple[Path, ...],
    top: int | None,
    heatmaps: Path | None,
    device: str,
    as_json: bool,
) -> None:
    """Name what is in each image, one line an image.

    \b
    edge-cl predict shop/ new.jpg --top 3
    edge-cl predict line/ parts/ --heatmaps maps/
    """
    # On a terminal the lines themselves show the progress.
    learner = Learner(model, device=device, progress=not sys.stdout.isatty())
    answered = False
    for prediction in learner.predictions(sources, top or 1, heatmaps=heatmaps):
        if prediction.problem:
            shared.report_skipped([Skipped(prediction.path, prediction.problem)])
            continue
        answered = True
        if as_json:
            shared.print_json(prediction.document(with_top=top is not None))
        else:
            ranked = (f"{shared.printable(label)}\t{share:.1%}" for label, share in prediction.top)
            mark = ["unknown"] if prediction.unknown else []
            mark += [",".join(map(str, prediction.box))] if prediction.box else []
            click.echo("\t".join([shared.printable(prediction.path), *ranked, *mark]))
    if not answered:
        raise EdgeCLError("No image could be read. Check the files named above.")
