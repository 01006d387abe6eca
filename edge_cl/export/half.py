"""Half precision: for storing weights, and for computing."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edge_cl.backbones import graphs

SMALLEST_WORTH_HALVING = 512
HALF_LARGEST = 65504


def halve_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """Store float weights in 16 bits. ONNX Runtime widens them once, when it loads the file."""
    casts = []
    for constant in model.graph.initializer:
        if constant.data_type == TensorProto.FLOAT and len(constant.dims) > 1:
            values, name = numpy_helper.to_array(constant), constant.name
            if values.size >= SMALLEST_WORTH_HALVING and np.abs(values).max() < HALF_LARGEST:
                constant.CopyFrom(
                    numpy_helper.from_array(values.astype(np.float16), f"{name}/half")
                )
                casts.append(_cast(constant.name, name, TensorProto.FLOAT))
    return graphs.rebuild(model, [*casts, *model.graph.node], model.graph.initializer)


def compute_in_half(model: onnx.ModelProto) -> onnx.ModelProto:
    """The networks run in float16. Pooled statistics and the read-out, which would overflow or
    cancel, stay in float32."""
    graph = model.graph
    inferred = onnx.shape_inference.infer_shapes(model).graph
    floats = {
        value.name
        for value in inferred.value_info
        if value.type.tensor_type.elem_type == TensorProto.FLOAT
    }
    feeds_a_layer: set[str] = set()
    for node in reversed(graph.node):
        if node.op_type in ("Conv", "MatMul") or feeds_a_layer.intersection(node.output):
            feeds_a_layer.update(node.input, node.output)
    tensors = [(constant.name, constant) for constant in graph.initializer]
    tensors += [
        (node.output[0], a.t) for node in graph.node for a in node.attribute if a.type == a.TENSOR
    ]
    for name, tensor in tensors:
        if name in feeds_a_layer and tensor.data_type == TensorProto.FLOAT:
            tensor.CopyFrom(
                numpy_helper.from_array(
                    numpy_helper.to_array(tensor).astype(np.float16), tensor.name
                )
            )
            floats.add(name)
    nodes, widened = [], set()
    for node in graph.node:
        if not feeds_a_layer.intersection(node.output):
            for position, name in enumerate(node.input):
                if name in feeds_a_layer and name in floats:
                    node.input[position] = f"{name}/single"
                    if name not in widened:
                        nodes.append(_cast(name, node.input[position], TensorProto.FLOAT))
                        widened.add(name)
        elif node.op_type == "Cast" and node.attribute[0].i == TensorProto.FLOAT:
            node.attribute[0].i = TensorProto.FLOAT16
        nodes.append(node)
    return graphs.rebuild(model, nodes, graph.initializer)


def _cast(source: str, result: str, kind: int) -> onnx.NodeProto:
    return helper.make_node("Cast", [source], [result], f"{result}/cast", to=kind)
