"""Readers of compiled graphs, profiles and ONNX models."""

from npulayout.readers.graphs.atc import read_atc_json
from npulayout.readers.graphs.model import Graph, Operator, Port, TensorDesc

__all__ = ["Graph", "Operator", "Port", "TensorDesc", "read_atc_json"]
