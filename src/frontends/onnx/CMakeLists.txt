kiln_library(frontend_onnx kiln_ir)
kiln_proto(kiln_frontend_onnx onnx.proto)
