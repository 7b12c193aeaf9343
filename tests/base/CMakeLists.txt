kiln_test(base kiln_base)
