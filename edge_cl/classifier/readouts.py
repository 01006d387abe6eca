"""Store a model's read-out, of whichever kind it is."""

from edge_cl.classifier.patch_readout import PatchReadout
from edge_cl.classifier.readout import Readout
from edge_cl.store.schema import Role
from edge_cl.store.snapshot import Snapshot

AnyReadout = Readout | PatchReadout


def save(readout: AnyReadout, snapshot: Snapshot) -> None:
    if isinstance(readout, PatchReadout):
        snapshot.write_columns(Role.PATCH_READOUT, readout.columns())
    else:
        snapshot.write_columns(Role.READOUT, vars(readout).values())


def load(snapshot: Snapshot) -> AnyReadout:
    if Role.PATCH_READOUT in snapshot.files:
        return PatchReadout(*snapshot.read_columns(Role.PATCH_READOUT))
    return Readout(*snapshot.read_columns(Role.READOUT))
