kiln_test(runtime kiln_runtime kiln_lower)
