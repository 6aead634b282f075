"""Predicts the conversions of an ONNX model. These modules need the `onnx` extra."""
