"""Let Ctrl-C and SIGTERM wait until the model is saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def deferred_interrupts(*, passed_on: bool = True) -> Iterator[list[int]]:
    """The first signal is put in the yielded list, and acts on leaving. A second acts at once.

    Without `passed_on`, the first only asks the work to end, which is then no failure.
    """
    received: list[int] = []
    on_main_thread = threading.current_thread() is threading.main_thread()
    handlers = {
        number: handler
        for number in (signal.SIGINT, signal.SIGTERM)
        if on_main_thread and (handler := signal.getsignal(number)) not in (None, signal.SIG_IGN)
    }

    def restore() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def defer(number: int, _frame: object) -> None:
        received.append(number)
        restore()

    for number in handlers:
        signal.signal(number, defer)
    try:
        yield received
    finally:
        restore()
    if received and passed_on:
        signal.raise_signal(received[0])
