"""Progress bars on standard error."""

import sys
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def with_bar(images: Iterable[T], total: int, action: str, *, show: bool) -> Iterable[T]:
    if not (show and total > 1 and sys.stderr.isatty()):
        return images
    from tqdm import tqdm

    return tqdm(images, action, total, leave=False, unit=" images")
