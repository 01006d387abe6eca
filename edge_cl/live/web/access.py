"""Where the server listens, and the token that it makes for any address but the loopback."""

import hashlib
import os
import re
import secrets
from contextlib import suppress
from functools import partial
from pathlib import Path

from edge_cl.errors import EdgeCLError
from edge_cl.store.files import write_whole

LOOPBACK, HIGHEST_PORT = "127.0.0.1", 65535
TOKEN_BYTES = 16


def address_of(text: str | int) -> tuple[str, int]:
    found = re.fullmatch(r"(?:(?:\[([0-9a-fA-F:.]+)\]|([A-Za-z0-9_.-]*)):)?([0-9]{1,5})", str(text))
    if not found or int(found[3]) > HIGHEST_PORT:
        raise EdgeCLError(f"--http takes [HOST:]PORT, such as 8080 or 0.0.0.0:8080, not {text!r}.")
    return found[1] or found[2] or LOOPBACK, int(found[3])


def kept_token(model: Path) -> str:
    """The same at each start, so that pages and programs outlast a restart.

    It lies in the user's own folder, since a MODEL gets copied to other people's devices.
    """
    state = Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"))  # noqa: PTH111
    name = hashlib.sha256(os.fsencode(model.resolve())).hexdigest()[:16]
    path, token = state / "edge-cl" / f"token-{name}", secrets.token_hex(TOKEN_BYTES)
    with suppress(OSError):  # Without a place to keep it, each start has a new one.
        if path.is_file() and (kept := path.read_text().strip()):
            return kept
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        write_whole(path, token.encode(), partial(os.open, mode=0o600))
    return token
