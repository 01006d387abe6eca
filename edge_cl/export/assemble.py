"""Join a model's stored parts into one float graph, from uint8 images to probabilities."""

import json
from collections import Counter
from itertools import pairwise

import onnx
from onnx import helper, numpy_helper

from edge_cl.backbones import graphs
from edge_cl.store.snapshot import Snapshot


def assemble(snapshot: Snapshot) -> onnx.ModelProto:
    backbone = onnx.load_from_string(snapshot.read("backbone")).graph
    readout = snapshot.read_arrays("readout")
    nodes, constants = list(backbone.node), list(backbone.initializer)
    branches = ["features"]
    if len(readout["weights"]) > backbone.output[0].type.tensor_type.shape.dim[1].dim_value:
        top = onnx.compose.add_prefix_graph(
            onnx.load_from_string(snapshot.read("top")).graph, "top/"
        )
        graphs.rename(top, {"top/latent": "latent"})
        nodes += top.node
        constants += top.initializer
        branches.append("top/embedding")
    constants += [
        numpy_helper.from_array(array, f"readout/{name}") for name, array in readout.items()
    ]
    nodes += [
        helper.make_node("Concat", branches, ["branches"], "branches", axis=1),
        helper.make_node(
            "Gemm", ["branches", "readout/weights", "readout/bias"], ["logits"], "readout"
        ),
        helper.make_node("Softmax", ["logits"], ["probabilities"], "softmax", axis=1),
    ]
    labels = snapshot.labels
    probabilities = graphs.batch_of("probabilities", [len(labels)])
    model = graphs.build(nodes, constants, backbone.input, [probabilities])
    _shorten_names(model.graph)
    size = snapshot.facts["settings"]["image_size"]
    helper.set_model_props(model, {"labels": json.dumps(labels), "image_size": str(size)})
    return model


def _shorten_names(graph: onnx.GraphProto) -> None:
    """Reports name layers: `/blocks/blocks.1/blocks.1.0/conv/Conv` becomes `blocks.1.0.conv`."""
    taken: Counter[str] = Counter()
    for node in graph.node:
        if node.op_type in ("Conv", "MatMul"):
            modules = node.name.replace("//", "/").strip("/").split("/")[:-1]
            kept = [
                name for name, inner in pairwise([*modules, ""]) if not inner.startswith(f"{name}.")
            ]
            name = ".".join(kept) or node.op_type
            taken[name] += 1
            node.name = name if taken[name] == 1 else f"{name}.{taken[name]}"
