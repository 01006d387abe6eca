"""Read this process's memory, and keep the allocator from hoarding what was freed."""

import ctypes
import platform
import re
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from edge_cl.budget.machine import read_text

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
# Training reuses tensors of a few megabytes at every step, and mapping them anew is slow.
MAPPED_FROM, MAPPED_FROM_IN_TRAINING = 1 << 20, 14 << 20
TRIMMED_FROM, TRIMMED_FROM_IN_TRAINING = 2 << 20, 128 << 20


def resident_bytes() -> int:
    """With what torch has reserved on a GPU. Zero where there is no /proc."""
    return _status("VmRSS") + _cuda("memory_reserved")


def peak_bytes() -> int:
    return _status("VmHWM") + _cuda("max_memory_reserved")


def reset_peak() -> None:
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")
    if _cuda("max_memory_reserved"):
        sys.modules["torch"].cuda.reset_peak_memory_stats()


def release_freed_memory() -> None:
    if glibc := _glibc():
        glibc.malloc_trim(0)


def stop_hoarding(*, training: bool) -> None:
    """Left alone, glibc keeps freed blocks of up to 32 MB, separately for each thread."""
    if glibc := _glibc():
        glibc.mallopt(M_MMAP_THRESHOLD, MAPPED_FROM_IN_TRAINING if training else MAPPED_FROM)
        glibc.mallopt(M_TRIM_THRESHOLD, TRIMMED_FROM_IN_TRAINING if training else TRIMMED_FROM)


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL("libc.so.6") if platform.libc_ver()[0] == "glibc" else None


def _status(name: str) -> int:
    found = re.search(rf"{name}:\s*(\d+) kB", read_text(Path("/proc/self/status")))
    return int(found[1]) * 1024 if found else 0


def _cuda(counter: str) -> int:
    torch = sys.modules.get("torch")
    return int(getattr(torch.cuda, counter)()) if torch and torch.cuda.is_initialized() else 0
