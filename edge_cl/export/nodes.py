"""Write the nodes of a read-out one after another, without naming each."""

from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from edge_cl.backbones import graphs


class Nodes:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.further_outputs: list[onnx.ValueInfoProto] = []  # After those of every export.

    def _add(self, operator: str, *inputs: str | float | np.ndarray, **attributes: Any) -> str:
        names = [
            each if isinstance(each, str) else self._constant(np.asarray(each, np.float32))
            for each in inputs
        ]
        output = f"readout/{len(self.nodes)}-{operator}"
        self.nodes.append(graphs.make_node(operator, names, output, **attributes))
        return output

    def _constant(self, values: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(values, f"readout/{len(self.constants)}"))
        return self.constants[-1].name

    @property
    def _last(self) -> str:
        return str(self.nodes[-1].output[0])

    def _name(self, name: str) -> str:
        """Make the last node's result an output."""
        self.nodes[-1].output[0] = name
        return name
