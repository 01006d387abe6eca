"""`edge-cl bench` from Python."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from edge_cl.benchmark.config import RunConfig
from edge_cl.benchmark.grid import expand, run_grid
from edge_cl.benchmark.tables import Row, grouped, markdown
from edge_cl.store.files import write_target


def bench(
    data: str | os.PathLike[str],
    methods: Sequence[str] = ("er",),
    *,
    retrievals: Sequence[str] = (),
    buffers: Sequence[int] = (1000,),
    seeds: int = 1,
    out: str | os.PathLike[str] | None = None,
    cluster: str | None = None,
    progress: bool = False,
    on_row: Callable[[Row], None] = lambda row: None,
    **config: Any,
) -> list[Row]:
    """Return a row for each run, in the grid's order. `config` takes the fields of `RunConfig`.

    With `out`, finished runs are kept there and reused, and a table and plots are written.
    """
    configs = expand(RunConfig(os.fspath(data), "", **config), methods, retrievals, buffers, seeds)
    folder, by_key = None if out is None else Path(out), {}
    for row in run_grid(configs, folder, cluster, progress=progress):
        by_key[row["key"]] = row
        on_row(row)
    rows = [by_key[run.key()] for run in configs]
    if folder and grouped(rows):
        from edge_cl.benchmark.plots import draw_all

        write_target(folder / "table.md", markdown(rows).encode())
        draw_all(rows, folder)
    return rows
