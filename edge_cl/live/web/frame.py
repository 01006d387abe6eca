"""One picture that waits in memory, with what its model last made of it."""

import io
import math
import weakref
from time import monotonic
from typing import Literal

import numpy as np
from PIL import Image

from edge_cl.live.changes import now
from edge_cl.live.handler import Seen
from edge_cl.live.served import ServedModel
from edge_cl.model.predictor import Predictor
from edge_cl.sources.crop import stored_box

THUMBNAIL_SIDE, THUMBNAIL_QUALITY = 224, 85
Reason = Literal["unsure", "unknown", "changed", "added", "taught"]


class Frame:
    def __init__(
        self, number: int, served: ServedModel, seen: Seen, reason: Reason, label: str | None
    ) -> None:
        self.id, self.served, self.reason, self.label = number, served, reason, label
        self.image = seen.image  # Exactly what the network saw, so that it is taught as that.
        self.name: str | None = None
        self.novelty = math.inf  # Its distance from the nearest frame that was there before it.
        self.time, self.arrived = now(), monotonic()
        self.note(seen)

    def note(self, seen: Seen) -> None:
        """Take an answer. There is no guess where the model knows nothing like it."""
        answer = seen.prediction if seen.prediction and not seen.prediction.unknown else None
        self.guess = answer.label if answer else None
        self.confidence = answer.confidence if answer else None
        self.inputs, self.answered = seen.inputs[0], monotonic()
        if self.served.model.traits.inspects:  # Its patches would take more than the picture.
            self.inputs = self.features.copy()
        self._top = seen.top and weakref.ref(seen.top)

    def suits(self, predictor: Predictor) -> bool:
        """Whether `inputs` are still what this read-out would be given."""
        is_whole = not self.served.model.traits.inspects
        return is_whole and (self._top and self._top()) is predictor.top

    @property
    def features(self) -> np.ndarray:
        return self.inputs[: self.served.model.plan.shape.footprint.features]

    @property
    def size(self) -> int:
        return self.image.pixels.nbytes + self.inputs.nbytes

    @property
    def kind(self) -> Literal["taught", "added", "watched"]:
        if self.label or self.reason == "taught":
            return "taught"
        return "added" if self.reason == "added" else "watched"

    def thumbnail(self) -> bytes:
        image, content = Image.fromarray(self.image.pixels), io.BytesIO()
        settings, (width, height) = self.served.model.plan.settings, self.image.source_size
        left, top, right, bottom = stored_box(settings.crop, (width, height), 1)
        aspect = (
            width * (right - left) / (height * (bottom - top)) if settings.fit == "stretch" else 1
        )
        side = min(image.width, THUMBNAIL_SIDE)
        size = math.ceil(side * min(aspect, 1)), math.ceil(side / max(aspect, 1))
        image.resize(size).save(content, "JPEG", quality=THUMBNAIL_QUALITY)
        return content.getvalue()
