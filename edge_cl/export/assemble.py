"""Join a model's stored parts into one float graph, from uint8 images to answers."""

import json
from collections import Counter
from dataclasses import asdict
from itertools import pairwise

import onnx
from onnx import helper

from edge_cl.backbones import graphs
from edge_cl.classifier import readouts
from edge_cl.classifier.patch_readout import PatchReadout
from edge_cl.export.inspection import InspectionGraph
from edge_cl.export.readout_graph import ReadoutGraph
from edge_cl.store.schema import Role
from edge_cl.store.snapshot import Snapshot

PREPROCESSING_KEYS = ("image_size", "fit", "crop", "white_level")


def assemble(snapshot: Snapshot) -> onnx.ModelProto:
    backbone = onnx.load_from_string(snapshot.read(Role.BACKBONE)).graph
    readout = readouts.load(snapshot)
    nodes, constants = list(backbone.node), list(backbone.initializer)
    branches = ["features"]
    if readout.reads_top(snapshot.facts.footprint.features):
        top = onnx.compose.add_prefix_graph(
            onnx.load_from_string(snapshot.read(Role.TOP)).graph, "top/"
        )
        graphs.rename(top, {"top/latent": "latent"})
        nodes += top.node
        constants += top.initializer
        branches.append("top/embedding")
    labels, settings = snapshot.labels, asdict(snapshot.facts.settings)
    answering = (
        InspectionGraph(readout, snapshot.facts.footprint.patches, settings["image_size"])
        if isinstance(readout, PatchReadout)
        else ReadoutGraph(readout, branches)
    )
    nodes, constants = nodes + answering.nodes, constants + answering.constants
    outputs = [
        graphs.batch_of("probabilities", [len(labels)]),
        graphs.batch_of("unknown", [], onnx.TensorProto.BOOL),
        graphs.batch_of("familiarity", []),
        *answering.further_outputs,
    ]
    model = graphs.build(nodes, constants, backbone.input, outputs)
    _shorten_names(model.graph)
    properties = {
        "labels": json.dumps(labels),
        **{key: str(settings[key]) for key in PREPROCESSING_KEYS if settings[key]},
    }
    helper.set_model_props(model, properties)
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
