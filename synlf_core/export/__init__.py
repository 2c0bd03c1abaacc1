"""A camera's whole frame as one ONNX graph, for TensorRT and other runtimes."""
