kiln_test(passes kiln_passes kiln_lower)
