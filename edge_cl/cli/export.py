from pathlib import Path

import click

from edge_cl.cli import shared
from edge_cl.export.report import PRECISIONS, TARGETS, ExportReport
from edge_cl.learner import Learner

ENOUGH_TO_CHECK = 50


@click.command()
@shared.model_argument
@click.argument("out", metavar="OUT.onnx", type=shared.PATH)
@click.option("--precision", type=click.Choice(PRECISIONS), help="[default: int8]")
@click.option(
    "--target", type=click.Choice(TARGETS), help="What will run the file.  [default: cpu]"
)
@click.option(
    "--profile", metavar="NAME|FILE", help="Take the defaults from this device's profile."
)
@click.option(
    "--calibrate",
    metavar="SOURCE",
    type=shared.PATH,
    multiple=True,
    help="Images to tune and check on; they need no labels.",
)
@click.option("--labels", is_flag=True, help="Also write labels.txt beside the file.")
@shared.json_option
def export(
    model: Path,
    out: Path,
    precision: str | None,
    target: str | None,
    profile: str | None,
    calibrate: tuple[Path, ...],
    labels: bool,
    as_json: bool,
) -> None:
    """Write MODEL as one ONNX file, checked against the learner.

    \b
    edge-cl export shop/ shop.onnx --calibrate photos/
    """
    report = Learner(model, profile=profile).export(
        out, precision=precision, target=target, calibrate=calibrate or None, labels=labels
    )
    shared.report_skipped(report.skipped)
    if as_json:
        shared.print_report(report)
    else:
        _describe(report)
    if not calibrate:
        gain = (
            "quantize activations, which makes it faster, and "
            if report.precision == "int8"
            else ""
        )
        only = "Only the weights are quantized. " if report.precision == "int8" else ""
        click.echo(
            f"{only}--calibrate PHOTOS would {gain}measure its agreement on real images.", err=True
        )
    elif report.checked_images < ENOUGH_TO_CHECK:
        click.echo(
            f"So few images make a weak check; calibrate on {2 * ENOUGH_TO_CHECK} or more.",
            err=True,
        )


def _describe(report: ExportReport) -> None:
    lines = {
        "Wrote": f"{report.path} ({report.precision}, for {report.target})",
        "Size": f"{shared.megabytes(report.bytes)} (fp32: {shared.megabytes(report.float_bytes)})",
        "Latency": f"{report.latency_ms:.1f} ms (fp32: {report.float_latency_ms:.1f} ms) "
        "for one image on one core here",
    }
    if report.agreement is not None:
        lines["Agreement"] = (
            f"{report.agreement:.1%} of {shared.counted(report.checked_images, 'held-out image')}"
        )
    if report.precision == "int8":
        lines["Layers"] = (
            f"{len(report.integer_layers)} in int8, {len(report.weight_only_layers)} with int8 "
            f"weights, {len(report.float_layers)} in float"
        )
        lines["In float"] = ", ".join(report.float_layers) or "none"
    shared.print_fields(lines)
