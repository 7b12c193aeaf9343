kiln_library(passes kiln_ir)
