from collections.abc import Iterator
from pathlib import Path

import click

from edge_cl.cli import shared
from edge_cl.evaluation.report import Evaluation, check_plot_target
from edge_cl.learner import Learner


@click.command()
@shared.model_argument
@shared.sources_argument
@shared.label_option
@shared.path_option("--plot", "FILE", "Draw the confusion matrix (.png, .svg or .pdf).")
@shared.path_option("--sheet", "FILE", "Draw the mistakes as a contact sheet (.png, .jpg or .pdf).")
@shared.device_option
@shared.json_option
def evaluate(
    model: Path,
    sources: tuple[Path, ...],
    label: str | None,
    plot: Path | None,
    sheet: Path | None,
    device: str,
    as_json: bool,
) -> None:
    """Measure MODEL on labelled images, without learning them.

    \b
    edge-cl evaluate shop/ test-photos/ --plot confusion.png --sheet mistakes.png
    """
    if plot:
        check_plot_target(plot)
    if plot and sheet and plot.resolve() == sheet.resolve():
        raise click.UsageError("--plot and --sheet need a file each.")
    result = Learner(model, device=device, progress=True).evaluate(sources, label, sheet=sheet)
    shared.report_skipped(result.skipped)
    if result.untaught:
        shared.note(f"Never taught, so counted as wrong: {', '.join(result.untaught)}")
    if as_json:
        shared.print_json(_document(result))
    else:
        shared.print_lines(_lines(result))
    if plot:
        result.plot(plot)


def _document(result: Evaluation) -> dict[str, object]:
    confused = [
        {"label": label, "predicted": predicted, "images": images}
        for label, predicted, images in result.most_confused()
    ]
    document = shared.document_of(result)
    document["most_confused"] = confused
    del document["confusion"]
    inspection = document.pop("inspection")
    return document | (inspection or {})


def _lines(result: Evaluation) -> Iterator[str]:
    yield "Accuracy  Images  Class"
    for label, accuracy in sorted(result.per_class.items(), key=lambda entry: -entry[1]):
        yield f"{accuracy:8.1%}  {result.per_class_images[label]:6,}  {label}"
    if confused := result.most_confused():
        yield from ("", "Most confused")
        for truth, predicted, images in confused:
            yield f"{images:8,}  {truth} taken for {predicted}"
    yield from ("", f"Accuracy: {result.accuracy:.1%} of {shared.counted(result.images, 'image')}")
    if found := result.inspection:
        if found.caught is not None:
            yield f"Caught: {found.caught:.1%} of {shared.counted(found.defect_images, 'defect')}"
        if found.false_alarms is not None:
            good = shared.counted(found.good_images, "good image")
            yield f"False alarms: {found.false_alarms:.1%} of {good}"
        yield (
            "AUROC: it needs both a folder good/ and folders of defects."
            if found.auroc is None
            else f"AUROC: {found.auroc:.1%}"
        )
