"""Surgery on ONNX graphs."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edge_cl.errors import EdgeCLError

OPSET, IR_VERSION = 17, 8


def load(content: bytes) -> onnx.ModelProto:
    model = onnx.load_from_string(content)
    nested = (attribute.t for node in model.graph.node for attribute in node.attribute)
    if any(tensor.external_data for tensor in (*model.graph.initializer, *nested)):
        raise EdgeCLError("The model's network refers to a file outside the model.")
    return model


def build(
    nodes: Sequence[onnx.NodeProto],
    constants: Sequence[onnx.TensorProto],
    inputs: Sequence[onnx.ValueInfoProto],
    outputs: Sequence[onnx.ValueInfoProto],
) -> onnx.ModelProto:
    """A model of just those `nodes`, given in running order, that lead from inputs to outputs."""
    given = {value.name for value in inputs}
    needed = {value.name for value in outputs}
    kept = []
    for node in reversed(nodes):
        if (needed - given).intersection(node.output):
            kept.append(node)
            needed.update(node.input)
    used = [constant for constant in constants if constant.name in needed]
    graph = helper.make_graph(kept[::-1], "edge-cl", inputs, outputs, used)
    return helper.make_model(
        graph,
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="edge-cl",
    )


def rebuild(
    model: onnx.ModelProto, nodes: Sequence[onnx.NodeProto], constants: Sequence[onnx.TensorProto]
) -> onnx.ModelProto:
    """New contents behind the inputs, outputs and metadata of `model`."""
    rebuilt = build(nodes, constants, model.graph.input, model.graph.output)
    rebuilt.metadata_props.extend(model.metadata_props)
    return rebuilt


def batch_of(
    name: str, shape: Sequence[int], kind: int = onnx.TensorProto.FLOAT
) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, kind, ["batch", *shape])


def rename(graph: onnx.GraphProto, names: Mapping[str, str]) -> None:
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]


def swap_weights(graph: onnx.GraphProto, weights: Mapping[str, np.ndarray]) -> None:
    for constant in graph.initializer:
        if constant.name in weights:
            constant.CopyFrom(numpy_helper.from_array(weights[constant.name], constant.name))


def block_inputs(graph: onnx.GraphProto, output: str) -> list[str]:
    """Where the network can be cut, last first.

    A block is a residual branch, or the layers between two of those.
    """
    variable = {value.name for value in graph.input}
    for node in graph.node:
        if variable.intersection(node.input):
            variable.update(node.output)
    cuts: list[str] = []
    frontier = {output}
    joined, has_weights = None, False
    for node in reversed(graph.node):
        if not frontier.intersection(node.output):
            continue
        sources = variable.intersection(node.input)
        if len(frontier) == 1 and node.op_type == "Add" and len(sources) == 2:
            joined = node.output[0]
            if cuts and has_weights:
                cuts.append(joined)
        has_weights |= node.op_type in ("Conv", "MatMul")
        frontier = frontier.difference(node.output) | sources
        if joined and len(frontier) == 1:
            cuts.extend(frontier)
            joined, has_weights = None, False
    return cuts
