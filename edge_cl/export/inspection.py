"""The read-out of an inspecting model as ONNX nodes, step for step as `PatchReadout` answers."""

import math
from typing import Any

import numpy as np
from onnx import TensorProto

from edge_cl.backbones import graphs
from edge_cl.classifier.patch_readout import (
    BOX_SHARE,
    CONDEMNING,
    FAR,
    FOCUS,
    HOTTEST_MATCH,
    INVERSE_TEMPERATURE,
    LEAST_LOGIT,
    WORST_PATCHES,
    PatchReadout,
)
from edge_cl.export.nodes import Nodes

NEIGHBOURS: dict[str, Any] = {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1]}


class InspectionGraph(Nodes):
    """From `latent`, the patches, to the usual outputs and to `box` and `heatmap`."""

    def __init__(self, readout: PatchReadout, patches: int, image_size: int) -> None:
        super().__init__()
        side = math.isqrt(patches)
        self.further_outputs = [
            graphs.batch_of("box", [4]),
            graphs.batch_of("heatmap", [side, side]),
        ]
        heat = self._answer(readout, *self._nearest(readout, patches), patches)
        self._add("Reshape", heat, self._whole(-1, side, side))
        self._name("heatmap")
        self._box(side, image_size / side)

    def _nearest(self, readout: PatchReadout, patches: int) -> tuple[str, str]:
        """The products are Gemm, which quantization leaves alone."""
        add, width = self._add, readout.patches.shape[1]
        flat, nearest, to_defects = add("Reshape", "latent", self._whole(-1, width)), [], []
        for (stored, gains), is_defect in zip(readout.by_class, readout.is_defect, strict=True):
            weighted = add("Mul", flat, stored.metric)
            own = add("Mul", add("ReduceMean", add("Mul", weighted, flat), axes=[1]), width)
            rest = add("Gemm", weighted, stored.rows, stored.lengths, alpha=-2.0, transB=1)
            nearest.append(add("Relu", add("Add", add("ReduceMin", rest, axes=[1]), own)))
            if is_defect:
                gained = add("Mul", add("Add", rest, own), gains)
                to_defects.append(add("ReduceMin", gained, axes=[1]))
        to_any = add("Min", add("Max", nearest[0], FAR), *to_defects)
        return (
            add("Reshape", add("Concat", *nearest, axis=1), self._whole(-1, patches, len(nearest))),
            add("Reshape", to_any, self._whole(-1, patches, 1)),
        )

    def _answer(self, readout: PatchReadout, nearest: str, to_defects: str, patches: int) -> str:
        """Return the heat of each patch. Tensors keep the axes of images, patches and classes."""
        add, is_defect = self._add, readout.is_defect
        typical = add("Div", add("ReduceMean", nearest, axes=[1]), readout.unit)
        remoteness = add("Add", typical, FAR * is_defect)
        remoteness = add("Sub", remoteness, add("ReduceMin", remoteness, axes=[2]))
        shares = add("Div", nearest, np.where(is_defect, 1 / FAR, readout.limits))
        ruled_out = add("Where", add("Greater", remoteness, 0), FAR, 0)
        strangeness = add("ReduceMin", add("Add", shares, ruled_out), axes=[2])
        likeness = add("Div", CONDEMNING, add("Max", to_defects, CONDEMNING / HOTTEST_MATCH))
        worst = add("TopK", strangeness, self._whole(min(WORST_PATCHES, patches)), axis=1)
        self.nodes[-1].output.append(f"{worst}/places")
        score = add("Max", add("ReduceMean", worst, axes=[1]), add("ReduceMax", likeness, axes=[1]))
        heat = add("Max", strangeness, likeness)
        focus = add("Pow", add("Div", heat, add("ReduceMax", heat, axes=[1])), FOCUS)
        total = add("Mul", add("ReduceMean", focus, axes=[1]), readout.unit)
        gaps = add("Div", add("ReduceMean", add("Mul", focus, nearest), axes=[1]), total)
        to_good, least = (
            add("ReduceMin", add("Add", gaps, FAR * others), axes=[2])
            for others in (is_defect, ~is_defect)
        )
        lead = add("Min", add("Sub", to_good, least), add("Sub", score, 1))
        of_defects = add("Mul", add("Add", lead, add("Sub", least, gaps)), is_defect)
        logits = add("Sub", of_defects, add("Mul", remoteness, ~is_defect))
        logits = add("Max", add("Mul", logits, INVERSE_TEMPERATURE), LEAST_LOGIT)
        add("Softmax", add("Flatten", logits), axis=1)
        self._name("probabilities")
        add("Reshape", add("Div", 2, add("Add", score, 1)), self._whole(-1))
        self._name("familiarity")
        add("Less", "familiarity", 1)
        self._name("unknown")
        return heat

    def _box(self, side: int, cell: float) -> None:
        """In the input's pixels, and all zero for a good part."""
        add, starts, lengths = self._add, [], []
        heat = add("Reshape", "heatmap", self._whole(-1, 1, side, side))
        level = add("Mul", add("ReduceMax", heat, axes=[2, 3]), BOX_SHARE)
        hot = add("Where", add("Less", heat, level), 0, heat)
        warmth = add("AveragePool", hot, count_include_pad=1, **NEIGHBOURS)
        spot = add("Where", add("Less", warmth, add("ReduceMax", warmth, axes=[2, 3])), 0, warmth)
        for _ in range(side):
            spot = add("Min", add("MaxPool", spot, **NEIGHBOURS), hot)
        for axis in (2, 3):
            is_hot = add("Greater", add("ReduceMax", spot, axes=[1, axis], keepdims=0), 0)
            edges = cell * np.arange(side)
            start = add("ReduceMin", add("Where", is_hot, edges, cell * side), axes=[1])
            end = add("ReduceMax", add("Where", is_hot, edges + cell, 0), axes=[1])
            starts.append(start)
            lengths.append(add("Sub", end, start))
        has_box = add("Reshape", add("Cast", "unknown", to=TensorProto.FLOAT), self._whole(-1, 1))
        add("Mul", add("Concat", *starts, *lengths, axis=1), has_box)
        self._name("box")

    def _whole(self, *numbers: int) -> str:
        return self._constant(np.array(numbers, np.int64))
