"""Run an ONNX graph in torch, for gradients and for CUDA.

A model's network thus has one definition, its stored graph. Learning needs neither timm, which
triples torch's import time, nor the timm release that the model was made with.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor

from edge_cl.backbones import graphs
from edge_cl.backbones.torch_ops import OPERATORS
from edge_cl.errors import EdgeCLError


class MissingOperatorError(EdgeCLError):
    def __init__(self, operator: str) -> None:
        super().__init__(
            f"This backbone uses the operator {operator}, which edge-cl cannot train or run on "
            "CUDA. Use --method frozen --device cpu, or another backbone."
        )
        self.operator = operator


class Step(NamedTuple):
    operation: Callable[..., Any]
    inputs: list[str]
    outputs: list[str]
    last_uses: list[str]  # Inputs that no later step reads, which can be freed.


class TorchGraph:
    def __init__(self, content: bytes, device: str) -> None:
        self._model = onnx.load_from_string(content)
        self.device = torch.device(device)
        graph = self._model.graph
        self.constants = {tensor.name: self._tensor(tensor) for tensor in graph.initializer}
        for node in graph.node:
            if node.op_type == "Constant":
                self.constants[node.output[0]] = self._tensor(node.attribute[0].t)
        self._input = graph.input[0].name
        self._outputs = [value.name for value in graph.output]
        nodes = [node for node in graph.node if node.op_type != "Constant"]
        last_use = {name: index for index, node in enumerate(nodes) for name in node.input}
        self._steps = [
            Step(
                self._operation(node),
                list(node.input),
                list(node.output),
                [name for name in set(node.input) - set(self._outputs) if last_use[name] == index],
            )
            for index, node in enumerate(nodes)
        ]

    def __call__(self, batch: Tensor, weights: dict[str, Tensor] | None = None) -> list[Tensor]:
        values: dict[str, Any] = {"": None, self._input: batch, **self.constants, **(weights or {})}
        for step in self._steps:
            result = step.operation(*(values[name] for name in step.inputs))
            results = result if isinstance(result, tuple) else (result,)
            values.update(zip(step.outputs, results, strict=True))
            for name in step.last_uses:
                del values[name]
        return [values[name] for name in self._outputs]

    def run(self, batch: np.ndarray) -> list[np.ndarray]:
        with torch.no_grad(), torch.autocast("cuda", torch.float16, self.device.type == "cuda"):
            outputs = self(torch.tensor(batch, device=self.device))
        return [output.float().cpu().numpy() for output in outputs]

    def dense_weights(self) -> dict[str, Tensor]:
        return {name: self.constants[name] for name in graphs.dense_weight_names(self._model.graph)}

    def to_onnx(self, trained: dict[str, Tensor] | None = None) -> bytes:
        weights = (
            numpy_helper.from_array(value.detach().cpu().numpy(), name)
            for name, value in (trained or self.dense_weights()).items()
        )
        return graphs.replace_weights(self._model, weights)

    def _tensor(self, tensor: onnx.TensorProto) -> Tensor:
        value = torch.tensor(numpy_helper.to_array(tensor))
        # Shape arithmetic stays on the host, where reading it does not stall the GPU.
        return value.to(self.device) if value.is_floating_point() and value.ndim else value

    def _operation(self, node: onnx.NodeProto) -> Callable[..., Any]:
        if node.op_type not in OPERATORS:
            raise MissingOperatorError(node.op_type)
        attributes = {
            attribute.name: self._tensor(attribute.t)
            if attribute.type == onnx.AttributeProto.TENSOR
            else helper.get_attribute_value(attribute)
            for attribute in node.attribute
        }
        return partial(OPERATORS[node.op_type], **attributes)
