"""What a profile found."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ProfileReport:
    plan: dict[str, Any]
    predicted: dict[str, Any]
    measured: dict[str, Any]
    missed: list[str]  # Empty when the budget is met.
    notes: list[str]
