"""The commands that change a model without new images."""

from pathlib import Path

import click

from edge_cl.cli import shared
from edge_cl.cli.shared import counted, print_report
from edge_cl.learner import Learner
from edge_cl.model.reports import Forgotten


@click.command()
@shared.model_argument
@click.option("--seconds", type=float, default=60, show_default=True, help="The time to spend.")
@shared.device_option
@shared.json_option
def review(model: Path, seconds: float, device: str, as_json: bool) -> None:
    """Train on the buffer for a while, and keep the result only if it is better.

    \b
    edge-cl review shop/ --seconds 300
    """
    done = Learner(model, device=device).review(seconds)
    text = f"Reviewed the buffer {done.passes:.1f} times in {done.seconds:.0f} s. "
    if done.reason:
        text = f"Nothing was reviewed: {done.reason}."
    elif done.improved:
        text += (
            "Kept a top with a lower loss on the holdout; accuracy there went from "
            f"{done.accuracy_before:.1%} to {done.accuracy_after:.1%}."
        )
    else:
        text += "It did no better on the holdout, so the model is unchanged."
    print_report(done, [text], as_json)


@click.command()
@shared.model_argument
@click.argument("old")
@click.argument("new")
@shared.json_option
def rename(model: Path, old: str, new: str, as_json: bool) -> None:
    """Change a class's label. If NEW is another class, the two become one.

    \b
    edge-cl rename shop/ mnago mango
    """
    done = Learner(model).rename(old, new)
    verb = f"Merged {done.old} into" if done.merged else f"Renamed {done.old} to"
    print_report(done, [f"{verb} {done.new}, which has {counted(done.images, 'image')}."], as_json)


class TakesManyImages(click.Command):
    """Reads `--images A B` as `--images A --images B`. A LABEL is thus never taken for a folder."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spelt_out: list[str] = []
        for word in args:
            if spelt_out[-2:-1] == ["--images"] and not word.startswith("-"):
                spelt_out.append("--images")
            spelt_out.append(word)
        return super().parse_args(ctx, spelt_out)


@click.command(cls=TakesManyImages)
@shared.model_argument
@click.argument("label", required=False)
@shared.path_option("--images", "SOURCE...", "Forget these, in place of a class.", multiple=True)
@shared.device_option
@shared.json_option
def forget(
    model: Path, label: str | None, images: tuple[Path, ...], device: str, as_json: bool
) -> None:
    """Remove a class, or single images, from MODEL and its earlier states. This cannot be undone.

    \b
    edge-cl forget shop/ mango
    edge-cl forget shop/ --images blurred.jpg 'door.mp4#t=3.000'
    """
    done = Learner(model, device=device, progress=True).forget(label, images=images or None)
    gone = counted(done.images, "image")
    if isinstance(done, Forgotten):
        lines = [f"Forgot {done.label} and its {gone}."]
    else:
        lines = [
            f"Forgot {gone}.",
            *(f"{name} had no other, and has gone." for name in done.emptied),
        ]
    print_report(done, lines, as_json)


@click.command()
@shared.model_argument
@shared.json_option
def undo(model: Path, as_json: bool) -> None:
    """Take back the last command that changed MODEL. A second undo brings it back.

    \b
    edge-cl undo shop/
    """
    done = Learner(model).undo()
    holds = f"{counted(done.images, 'image')} in {counted(done.classes, 'class')}"
    print_report(done, [f"Took back the last {done.command}. The model has {holds}."], as_json)


@click.command()
@click.argument("out", type=shared.PATH)
@click.argument("models", metavar="MODEL...", type=shared.PATH, nargs=-1, required=True)
@click.option(
    "--statistics-only",
    is_flag=True,
    help="Leave out latents, digests and single images' features.",
)
@shared.device_option
@shared.json_option
def merge(
    out: Path, models: tuple[Path, ...], statistics_only: bool, device: str, as_json: bool
) -> None:
    """Join what several models learnt into OUT, which is new or is one of them.

    \b
    edge-cl merge fleet/ till-1/ till-2/
    edge-cl merge to-send/ shop/ --statistics-only
    """
    done = Learner(out, device=device).merge(*models, statistics_only=statistics_only)
    text = f"{out} has {counted(done.images, 'image')} in {counted(done.classes, 'class')}."
    if done.shared:
        text += f" {done.shared:,} were shared, and count once"
        text += "." if done.exact else "; their part in the statistics is an estimate."
    print_report(done, [text], as_json)
