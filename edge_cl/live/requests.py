"""What a line of input may ask for."""

import binascii
import sys
from typing import Any

from edge_cl.errors import EdgeCLError
from edge_cl.sources.item import Item, item_at
from edge_cl.sources.labels import clean

KEYS = ("id", "model", "path", "bytes", "label", "defect", "top", "heatmap", "seconds", "save")
EXAMPLE = '{"id": 1, "path": "a.jpg", "label": "mango"}'
USUAL_TEACHING_SECONDS = 10


def check_keys(request: dict[str, Any]) -> None:
    # A misspelt "label" would otherwise turn a lesson into a question.
    if unknown := [key for key in request if key not in KEYS]:
        raise EdgeCLError(f"There is no key {unknown[0]!r}. Use {', '.join(KEYS)}.")


def label_of(request: dict[str, Any]) -> str | None:
    label = request.get("label")
    if label is not None and type(label) not in (str, int):
        raise EdgeCLError(f"A label is text, not {label!r}.")
    try:
        return None if label is None else clean(label)
    except UnicodeError as error:
        raise EdgeCLError(f"The label {label!r} is not valid text.") from error


def flag_of(request: dict[str, Any], key: str) -> bool:
    if not isinstance(flag := request.get(key, False), bool):
        raise EdgeCLError(f'"{key}" must be true or false, not {flag!r}.')
    return flag


def item_of(request: dict[str, Any]) -> Item:
    if (defect := flag_of(request, "defect")) and request.get("label") is None:
        raise EdgeCLError('A "defect" needs a "label", which names it.')
    return _image_of(request)._replace(defect=defect)


def _image_of(request: dict[str, Any]) -> Item:
    given = [key for key in ("path", "bytes") if key in request]
    if len(given) != 1 or not isinstance(content := request[given[0]], str):
        raise EdgeCLError(f'Give one image, as the text of "path" or of "bytes". Write {EXAMPLE}')
    if given == ["path"]:
        return item_at(content, label_of(request))
    try:
        return Item("<bytes>", label_of(request), binascii.a2b_base64(content))
    except (binascii.Error, ValueError) as error:
        raise EdgeCLError(f'"bytes" must be an image file in Base64 ({error}).') from error


def top_of(request: dict[str, Any]) -> int | None:
    top = request.get("top")
    if top is not None and not (type(top) is int and top >= 1):
        raise EdgeCLError(f'"top" must be a whole number from 1, not {top!r}.')
    return top


def seconds_of(request: dict[str, Any]) -> float:
    seconds = request.get("seconds", USUAL_TEACHING_SECONDS)
    if not (type(seconds) in (int, float) and 0 < seconds <= sys.float_info.max):
        raise EdgeCLError(f'"seconds" must be a number above 0, not {seconds!r}.')
    return seconds
