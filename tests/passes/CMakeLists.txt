kiln_test(passes kiln_passes kiln_lower kiln_runtime)
