"""Errors that a user can act on."""


class EdgeCLError(Exception):
    """A problem with the input or the machine; the message names the cause and the remedy."""


class UnreadableImageError(EdgeCLError):
    """One image cannot be decoded. Commands skip it and go on."""


class BudgetError(EdgeCLError):
    """No learner fits in the budget."""


class BusyError(EdgeCLError):
    """Another process holds the MODEL's lock."""


class DamagedModelError(EdgeCLError):
    """A file of the MODEL folder is missing or fails its checksum."""
