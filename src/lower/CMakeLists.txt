kiln_library(lower kiln_passes kiln_engines kiln_model)
