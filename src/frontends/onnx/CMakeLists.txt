kiln_library(onnx kiln_ops)
kiln_proto(kiln_onnx onnx.proto)
