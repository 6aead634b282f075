"""Writes model.onnx: three convolutions with a custom operator between each pair."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

nodes = [
    helper.make_node("Conv", ["image", "w1"], ["stem"], name="conv1", pads=[1] * 4),
    helper.make_node("MyGate", ["stem"], ["gated1"], name="gate1", domain="custom"),
    helper.make_node("Conv", ["gated1", "w2"], ["middle"], name="conv2", pads=[1] * 4),
    helper.make_node("MyGate", ["middle"], ["gated2"], name="gate2", domain="custom"),
    helper.make_node("Conv", ["gated2", "w3"], ["scores"], name="conv3"),
    helper.make_node("Sigmoid", ["scores"], ["mask"], name="sigmoid"),
]
filters = {"w1": (32, 3, 3, 3), "w2": (32, 32, 3, 3), "w3": (2, 32, 1, 1)}
graph = helper.make_graph(
    nodes,
    "segmenter",
    [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, 128, 128])],
    [helper.make_tensor_value_info("mask", TensorProto.FLOAT, ["batch", 2, 128, 128])],
    [numpy_helper.from_array(np.zeros(shape, np.float32), name) for name, shape in filters.items()],
)
opsets = [helper.make_opsetid("", 17), helper.make_opsetid("custom", 1)]
onnx.save(helper.make_model(graph, opset_imports=opsets), "model.onnx")
