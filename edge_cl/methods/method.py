"""What a stored model asks of its method."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import numpy as np

from edge_cl.budget.pacer import Pacer
from edge_cl.compute import Compute
from edge_cl.rows import Rows
from edge_cl.store.snapshot import Snapshot


class Method(Protocol):
    @property
    def counts(self) -> np.ndarray:
        """Images learnt, by class."""

    def begin(self, compute: Compute, pacer: Pacer, backbone: Path) -> Callable[[np.ndarray], Rows]:
        """Start a lesson. Return what the decoding threads are to do with each image."""

    def learn(self, new: Rows) -> None: ...

    def finish(self) -> None:
        """The lesson is over: let go of whatever a reloaded model would not have."""

    def save(self, snapshot: Snapshot) -> None: ...

    def load(self, snapshot: Snapshot) -> None: ...
