"""Export in a process of its own, which gives its memory back and holds up no answer."""

import logging
import os
import tempfile
from pathlib import Path

from edge_cl.export.report import ExportFormat
from edge_cl.store.folder import ModelFolder
from edge_cl.system import subprocesses

NICENESS = 10


def exported(root: Path, precision: str, target: str) -> bytes:
    with tempfile.TemporaryDirectory(prefix="edge-cl-") as folder:
        path = Path(folder) / "model.onnx"
        request = {"root": str(root), "path": str(path), "precision": precision, "target": target}
        died = "The export was stopped, perhaps for lack of memory. Do it on another machine."
        subprocesses.call(__name__, request, died)
        return path.read_bytes()


def _export(root: str, path: str, precision: str, target: str) -> None:
    from edge_cl.export.exporter import Exporter

    if hasattr(os, "nice"):
        os.nice(NICENESS)
    ModelFolder(Path(root)).open(Exporter).write(Path(path), ExportFormat(precision, target), None)


if __name__ == "__main__":
    subprocesses.serve(_export, logging.WARNING)
