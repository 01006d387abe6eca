"""The current top's embedding of each slot of a reservoir."""

from collections.abc import Callable

import numpy as np

from edge_cl.backbones.pipeline import map_on_all_cores
from edge_cl.memory import latents
from edge_cl.memory.reservoir import Reservoir
from edge_cl.rows import Rows, take

EMBED_BATCH = 4


class Embeddings:
    """Remembered by sample, so that a lesson that leaves the top alone embeds only its own."""

    def __init__(self, known: Rows | None = None) -> None:
        self.known = known or {}

    def of(
        self, reservoir: Reservoir, embed: Callable[[np.ndarray], np.ndarray], device: str
    ) -> np.ndarray:
        rows = reservoir.rows
        ids = rows["id"].tolist()
        found = (
            dict(zip(self.known["id"].tolist(), self.known["embedding"], strict=True))
            if self.known
            else {}
        )
        missing = np.flatnonzero([sample_id not in found for sample_id in ids])
        run, size = (map_on_all_cores, EMBED_BATCH) if device == "cpu" else (map, 64)
        tasks = (missing[start : start + size] for start in range(0, len(missing), size))
        for slots, embedded in run(
            lambda slots: (slots, embed(latents.expand(take(rows, slots)))), tasks
        ):
            found.update(zip(rows["id"][slots].tolist(), embedded.astype(np.float16), strict=True))
        self.known = {"id": rows["id"].copy(), "embedding": np.stack([found[i] for i in ids])}
        return self.known["embedding"].astype(np.float32)
