kiln_library(ops kiln_base)
