kiln_library(engines kiln_ops kiln_kernels)
