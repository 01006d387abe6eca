"""`Readout.answer` as ONNX nodes. The products are Gemm, which quantization leaves alone."""

import numpy as np

from edge_cl.classifier.novelty import STEEPNESS
from edge_cl.classifier.readout import Readout
from edge_cl.export.nodes import Nodes


class ReadoutGraph(Nodes):
    """From `branches`, the networks' outputs, to `probabilities`, `familiarity` and `unknown`."""

    def __init__(self, readout: Readout, branches: list[str]) -> None:
        super().__init__()
        inputs = self._add("Concat", *branches, axis=1)
        logits = self._linear(inputs, readout.weights, readout.bias)
        self._add("Softmax", logits, axis=1)
        if len(readout.classes) > (classes := readout.classes.max() + 1):
            self._add("Gemm", self._last, readout.classes[:, None] == np.arange(classes))
        self._name("probabilities")
        cosine = self._cosine(inputs, readout)
        if readout.axes.size:
            steep = self._add("Pow", self._add("Relu", cosine), STEEPNESS)
            self._add("Min", steep, self._closeness(inputs, readout))
        self._add("Less", self._name("familiarity"), 1)
        self._name("unknown")

    def _cosine(self, inputs: str, readout: Readout) -> str:
        compared = self._slice(inputs, readout.compared)
        best = self._over_row("ReduceMax", self._add("Gemm", compared, readout.prototypes))
        return self._add("Div", best, self._add("Max", self._over_row("ReduceL2", compared), 1e-12))

    def _closeness(self, inputs: str, readout: Readout) -> str:
        places = self._linear(inputs, readout.axes, readout.origin)
        length = self._add("ReduceL2", places, axes=[1])
        lifted = self._add("Concat", places, self._add("Mul", length, length), axis=1)
        distances = self._add("Gemm", lifted, readout.centres, readout.centre_bias)
        distance = self._over_row("ReduceMin", distances)
        return self._add("Div", 2, self._add("Add", self._add("Relu", distance), 1))

    def _linear(self, inputs: str, weights: np.ndarray, bias: np.ndarray) -> str:
        """Leading inputs that have no say, such as an unused grid, take no room in the file."""
        used = slice(int(weights.any(1).argmax()), len(weights))
        return self._add("Gemm", self._slice(inputs, used), weights[used], bias)

    def _slice(self, inputs: str, span: slice) -> str:
        bounds = (self._constant(np.array([n], np.int64)) for n in (span.start, span.stop, 1))
        return self._add("Slice", inputs, *bounds)

    def _over_row(self, operator: str, inputs: str) -> str:
        return self._add(operator, inputs, axes=[1], keepdims=0)
