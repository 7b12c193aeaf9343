kiln_library(ir kiln_ops)
