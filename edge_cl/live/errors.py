"""Refusals of `run` that a caller may want to tell apart."""

from edge_cl.errors import EdgeCLError


class TryAgainError(EdgeCLError):
    """The request was not carried out, and may be sent again unchanged."""


class NotYetError(EdgeCLError):
    """Something else must be done first, such as a first lesson."""


class NotFoundError(EdgeCLError):
    """The request names a model or a frame that is not there."""


def stopped() -> TryAgainError:
    return TryAgainError("edge-cl run is stopping. Send this again when it is back.")
