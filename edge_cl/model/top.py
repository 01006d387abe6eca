"""A model's trained network: as it is stored, and its trainer while one is running."""

from functools import cache, partial

import numpy as np

from edge_cl.backbones import latents
from edge_cl.backbones.pipeline import GPU_BATCH, threaded_map
from edge_cl.backbones.runtime import open_graph
from edge_cl.classifier.buffer import Buffer
from edge_cl.classifier.novelty import unit
from edge_cl.classifier.reservoir import Reservoir
from edge_cl.samples import Samples, first_of_each, take
from edge_cl.store.schema import HEAD, Arrays, Role
from edge_cl.store.snapshot import Snapshot
from edge_cl.system.compute import Compute
from edge_cl.training.trainer import Trainer

RESERVOIRS = (Role.BUFFER, Role.HOLDOUT)


class Top:
    def __init__(self, graph: bytes = b"", state: Arrays | None = None) -> None:
        self.graph, self.state = graph, state or {}
        self.trainer: Trainer | None = None
        self.is_behind_trainer = False
        # By reservoir and id, so that a lesson that leaves the top alone embeds only its own.
        self._embeddings: dict[str, dict[int, np.ndarray]] = {role: {} for role in RESERVOIRS}

    def catch_up(self) -> None:
        """Bring `graph` and `state` up to the trainer's."""
        if self.trainer and self.is_behind_trainer:
            self.graph, self.state = self.trainer.state()
            self._embeddings, self.is_behind_trainer = {role: {} for role in RESERVOIRS}, False

    def stop_training(self) -> None:
        self.catch_up()
        self.trainer = None

    def regroup(self, new_ids: np.ndarray) -> None:
        self.stop_training()
        for name, rows in self.state.items():
            if name.startswith(HEAD) and rows.ndim:
                self.state[name] = first_of_each(rows, new_ids)

    def note_untrained(self, samples: Samples, buffer: Buffer, width: int) -> None:
        """An untrained top would only repeat the last features, so it need not be run on these."""
        if not (self.state or self.trainer or buffer.slots.used == buffer.slots.capacity):
            embeddings = unit(samples["features"][:, -width:]).astype(np.float16)
            for reservoir in (buffer.slots, buffer.holdout):
                held = np.isin(samples["id"], reservoir.ids)
                rows = zip(samples["id"][held].tolist(), embeddings[held], strict=True)
                self._embeddings[reservoir.name].update(rows)

    def embed(self, reservoirs: list[Reservoir], compute: Compute) -> list[np.ndarray]:
        """Each reservoir's embeddings, in the order of its slots."""
        network = cache(partial(open_graph, self.graph, compute.device))
        size, threads = (1, compute.threads) if compute.device == "cpu" else (GPU_BATCH, 1)

        def embedded(reservoir: Reservoir) -> np.ndarray:
            def run(slots: np.ndarray) -> np.ndarray:
                inputs = latents.expand(take(reservoir.rows, slots))
                return network().run(inputs)[0].astype(np.float16)

            known, ids = self._embeddings[reservoir.name], reservoir.ids.tolist()
            missing = np.flatnonzero([sample_id not in known for sample_id in ids])
            if len(missing):
                network()  # Once, before the threads ask for it.
            tasks = [missing[start : start + size] for start in range(0, len(missing), size)]
            for slots, rows in zip(tasks, threaded_map(run, tasks, threads), strict=True):
                known.update(zip(reservoir.ids[slots].tolist(), rows, strict=True))
            embeddings = np.array([known[sample_id] for sample_id in ids], np.float16)
            self._embeddings[reservoir.name] = dict(zip(ids, embeddings, strict=True))
            return embeddings

        return [embedded(reservoir) for reservoir in reservoirs]

    def save(self, snapshot: Snapshot) -> None:
        snapshot.write(Role.TOP, self.graph)
        snapshot.write_arrays(Role.TRAINING, self.state)
        for role, known in self._embeddings.items():
            columns = np.array(list(known), np.int64), np.array(list(known.values()), np.float16)
            snapshot.write_columns(role + Role.EMBEDDINGS, columns)

    @classmethod
    def load(cls, snapshot: Snapshot) -> "Top":
        top = cls(snapshot.read(Role.TOP), snapshot.read_arrays(Role.TRAINING))
        for role in RESERVOIRS:
            ids, embeddings = snapshot.read_columns(role + Role.EMBEDDINGS)
            top._embeddings[role] = dict(zip(ids.tolist(), embeddings, strict=True))
        return top
