kiln_test(engines kiln_engines)
