"""Write text of any script on a picture, in whichever installed fonts have its characters."""

import logging
import unicodedata
from contextlib import suppress
from functools import cache, partial

from PIL import Image, ImageDraw, ImageFont

FONT_SIZE, LINE_HEIGHT = 13, 17
MOST_CHARACTERS = 80  # No wider line fits under a picture.
log = logging.getLogger(__name__)


class Lettering:
    def __init__(self) -> None:
        from matplotlib import font_manager

        self._usual = str(font_manager.findfont("DejaVu Sans"))  # It comes with matplotlib.
        plain_first = sorted(
            font_manager.fontManager.ttflist,
            key=lambda font: (font.style != "normal", font.weight != 400, font.fname),
        )
        # Last Resort has the same placeholder for all the characters of a script.
        self._files = [font.fname for font in plain_first if "Last Resort" not in font.name]
        self._has = lambda file, letter: font_manager.get_font(file).get_char_index(ord(letter))
        self._font = cache(partial(ImageFont.truetype, size=FONT_SIZE))
        self._missing: set[str] = set()

    def write(self, picture: Image.Image, text: str, left: float, top: int, width: int) -> None:
        """One line, which loses its middle if it is too wide: names often differ at their ends."""
        runs, kept = self._runs(text), min(len(text), MOST_CHARACTERS)
        while kept and sum(self._font(file).getlength(run) for file, run in runs) > width:
            kept -= 1
            runs = self._runs(f"{text[: kept // 2]}…{text[len(text) - (kept + 1) // 2 :]}")
        for file, run in runs:
            font = self._font(file)
            ImageDraw.Draw(picture).text((left, top + FONT_SIZE), run, "black", font, "ls")
            left += font.getlength(run)

    def warn_of_missing(self) -> None:
        if self._missing:
            log.warning(
                "No font here has %s, which the sheet shows by their codes. Install one, such as "
                "Noto, and delete matplotlib's cache of fonts.",
                "".join(sorted(self._missing)[:10]),
            )

    def _runs(self, text: str) -> list[tuple[str, str]]:
        """Font files, each with its part of the text. One serves for as long as it can."""
        runs = [(self._usual, "")]
        for letter in text:
            file, run = runs[-1]
            if (able := self._font_with(letter, file)) is None:
                able, letter = self._usual, ascii(letter)[1:-1]
            runs[-1:] = [(file, run + letter)] if able == file else [(file, run), (able, letter)]
        return runs

    def _font_with(self, letter: str, preferred: str) -> str | None:
        if letter in self._missing or unicodedata.category(letter) in ("Cc", "Cs"):
            return None
        for file in (preferred, self._usual, *self._files):
            with suppress(OSError, RuntimeError):  # It has gone, or has no outlines.
                if self._has(file, letter) and self._font(file):
                    return file
        self._missing.add(letter)
        return None
