import json
import logging
import os
import re
import stat
import sys
import threading
from pathlib import Path
from typing import Any

import click

from edge_cl.cli import shared
from edge_cl.cli.options import defect_option, learner_options, like_option, seed_option
from edge_cl.learner import Learner
from edge_cl.system.signals import deferred_interrupts

SIGNAL_CHECK_SECONDS = 0.1
SERVING = (
    "watch", "camera", "fps", "http", "token", "cert", "key", "changes", "hold", "mqtt", "mqtt_ca",
    "defect",
)  # fmt: skip
log = logging.getLogger(__name__)


@click.command()
@click.argument("models", metavar="MODEL...", type=shared.PATH, nargs=-1, required=True)
@shared.path_option(
    "--watch", "DIR", "A drop folder: a sub-folder is a label, and a loose file a question."
)
@click.option(
    "--camera", metavar="SOURCE", help="A device, its number, a video, a URL, a pipe or -."
)
@click.option("--fps", type=float, default=5, show_default=True, help="Camera frames to look at.")
@click.option("--http", metavar="[HOST:]PORT", help="Serve the page, and programs over HTTP.")
@click.option(
    "--token",
    help="What HTTP requests must send.  [default: EDGE_CL_TOKEN, or made for a HOST]",
)
@shared.path_option("--cert", "FILE", "A certificate, to serve HTTPS.")
@shared.path_option("--key", "FILE", "The certificate's private key.")
@click.option("--changes", is_flag=True, help="Print changes of state, and not every frame.")
@click.option(
    "--hold",
    type=int,
    metavar="N",
    help="Answers for which a new state must hold.  [default: 2 seconds' worth, and at least 3]",
)
@click.option("--mqtt", metavar="URL", help="Publish each state to mqtt[s]://[USER@]HOST[:PORT].")
@shared.path_option("--mqtt-ca", "FILE", "The authority that signed the broker's certificate.")
@defect_option
@learner_options
@like_option
@seed_option
@click.option("--json", is_flag=True, expose_value=False, help="It always prints JSON.")
def run(models: tuple[Path, ...], **settings: Any) -> None:
    """Predict and learn until stopped: from JSON lines, a camera, a folder or HTTP.

    \b
    {"id": 1, "path": "a.jpg"}                     a question
    {"id": 2, "bytes": "BASE64", "label": "fig"}   a lesson
    {"label": "fig", "seconds": 10}                teach what the camera sees

    \b
    edge-cl run shop/ --watch inbox/
    edge-cl run door/ bins/ --camera 0 --http 8080
    """
    if any(re.match(r"\w\w+:/", model.as_posix()) for model in models):
        raise click.UsageError(
            "A MODEL is a folder, not an address. Is --camera or --mqtt missing?"
        )
    how = {name: settings.pop(name) for name in SERVING}
    reads_lines = how["camera"] != "-" and _has_input()
    printing = threading.Lock()

    def emit(answer: dict[str, Any]) -> None:
        # JSON has no number that is not finite.
        valid = json.loads(json.dumps(answer), parse_constant=lambda _: None)
        with printing:
            shared.print_json(valid)

    def read_lines() -> None:
        # Not sys.stdin, whose lock would block the interpreter's exit.
        for answer in live.answer_lines(os.fdopen(0, "rb", closefd=False)):
            emit(answer)
        if not (how["watch"] or how["camera"] or how["http"]):
            live.ended.set()

    starting = Learner(models[0], **settings).run(others=models[1:], on_answer=emit, **how)
    with deferred_interrupts(passed_on=False) as interrupts, starting as live:
        log.info("Ready.")
        if reads_lines:
            live.spawn(read_lines)
        while not (interrupts or live.ended.wait(SIGNAL_CHECK_SECONDS)):
            pass
        live.is_hurried = lambda: bool(interrupts)
    printing.acquire(timeout=1)  # No thread may be printing when the interpreter ends.


def _has_input() -> bool:
    """False if input is closed or /dev/null, as for a service, which must not stop at its end."""
    return sys.stdin is not None and (os.isatty(0) or not stat.S_ISCHR(os.fstat(0).st_mode))
