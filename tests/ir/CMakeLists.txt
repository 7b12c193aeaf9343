kiln_test(ir kiln_ir)
