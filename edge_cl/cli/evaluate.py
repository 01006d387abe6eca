from pathlib import Path

import click

from edge_cl.cli import shared
from edge_cl.evaluation.report import Evaluation, check_plot_target
from edge_cl.learner import Learner


@click.command()
@shared.model_argument
@shared.sources_argument
@shared.label_option
@click.option(
    "--plot",
    type=shared.PATH,
    metavar="FILE",
    help="Draw the confusion matrix (.png, .svg or .pdf).",
)
@shared.device_option
@shared.json_option
def evaluate(
    model: Path,
    sources: tuple[Path, ...],
    label: str | None,
    plot: Path | None,
    device: str,
    as_json: bool,
) -> None:
    """Measure MODEL on labelled images, without learning them.

    \b
    edge-cl evaluate shop/ test-photos/ --plot confusion.png
    """
    if plot:
        check_plot_target(plot)
    result = Learner(model, device=device, progress=True).evaluate(sources, label)
    shared.report_skipped(result.skipped)
    if result.untaught:
        click.echo(
            shared.printable(f"Never taught, so counted as wrong: {', '.join(result.untaught)}"),
            err=True,
        )
    if as_json:
        shared.print_json(_document(result))
    else:
        _print_tables(result)
    if plot:
        result.plot(plot)


def _document(result: Evaluation) -> dict[str, object]:
    confused = [
        dict(zip(("label", "predicted", "images"), row, strict=True))
        for row in result.most_confused()
    ]
    document = vars(result) | {
        "most_confused": confused,
        "skipped": [entry._asdict() for entry in result.skipped],
    }
    del document["confusion"]
    return document


def _print_tables(result: Evaluation) -> None:
    click.echo("Accuracy  Images  Class")
    for label, accuracy in sorted(result.per_class.items(), key=lambda entry: -entry[1]):
        click.echo(
            f"{accuracy:8.1%}  {result.per_class_images[label]:6,}  {shared.printable(label)}"
        )
    if confused := result.most_confused():
        click.echo("\nMost confused")
        for truth, predicted, images in confused:
            click.echo(shared.printable(f"{images:8,}  {truth} taken for {predicted}"))
    click.echo(f"\nAccuracy: {result.accuracy:.1%} of {shared.counted(result.images, 'image')}")
