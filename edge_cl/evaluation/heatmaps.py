"""Draw on a photo where it is unlike the good parts."""

import io
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from edge_cl.errors import EdgeCLError, explaining
from edge_cl.model.predictor import Prediction, Predictor
from edge_cl.sources.item import Item, load
from edge_cl.store.files import check_target, write_target

LARGEST_SIDE, LONGEST_NAME = 1024, 50
ENDING = ".heatmap.jpg"
# By heat: clear, yellow at the threshold, and red beyond it.
HEATS = 0.85, 1, 1.4
COLOURS = np.array([(255, 230, 0, 0), (255, 200, 0, 90), (255, 0, 0, 150)])
BOX_COLOUR = 255, 0, 0


class HeatmapFolder:
    def __init__(self, folder: Path, predictor: Predictor) -> None:
        if predictor.defects is None:
            raise EdgeCLError("Only a model that was created with --inspect has heat maps to draw.")
        with explaining(f"make the folder {folder}"):
            folder.mkdir(parents=True, exist_ok=True)
        check_target(folder / ENDING)
        self._folder, self._predictor = folder, predictor
        self._names: Counter[str] = Counter()

    def draw(self, item: Item, prediction: Prediction) -> Prediction:
        """Return the prediction with its `heatmap_file`."""
        if not (heatmap := prediction.heatmap):
            return prediction
        scale = min(1, LARGEST_SIDE / max(heatmap.source_size))
        photo = self._photo(item, [max(1, round(scale * side)) for side in heatmap.source_size])
        left, top, width, height = (round(scale * length) for length in heatmap.region)
        heat = Image.fromarray(heatmap.cells.astype(np.float32)).resize(
            (max(width, 1), max(height, 1)), Image.Resampling.BICUBIC
        )
        bands = [np.interp(np.asarray(heat), HEATS, band).astype(np.uint8) for band in COLOURS.T]
        overlay = Image.fromarray(np.dstack(bands))
        photo.paste(overlay, (left, top), overlay)
        if prediction.box:
            left, top, width, height = (round(scale * length) for length in prediction.box)
            corners = left, top, left + width, top + height
            ImageDraw.Draw(photo).rectangle(corners, outline=BOX_COLOUR, width=2)
        content, path = io.BytesIO(), self._path_for(item)
        photo.save(content, "JPEG", quality=90)
        write_target(path, content.getvalue())
        return replace(prediction, heatmap_file=str(path))

    def _photo(self, item: Item, size: list[int]) -> Image.Image:
        """The whole of it, in its own shape."""
        whole = replace(self._predictor.preprocessing, size=max(size), crop=None, fit="pad")
        _, pixels = load(item, whole, self._predictor.compute.decoding)
        return ImageOps.fit(Image.fromarray(np.asarray(pixels)), (size[0], size[1]))

    def _path_for(self, item: Item) -> Path:
        """Named after the image and its folder. A name that comes again gets a number."""
        parts = [*Path(item.path).parts[-2:-1], Path(item.path).name]
        name = "-".join(re.findall(r"\w+", " ".join(parts)))[-LONGEST_NAME:]
        self._names[name.casefold()] += 1
        number = self._names[name.casefold()]
        return self._folder / (name + (f".{number}" if number > 1 else "") + ENDING)
