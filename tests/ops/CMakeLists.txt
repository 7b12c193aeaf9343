kiln_test(ops kiln_ops)
