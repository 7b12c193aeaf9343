option(KILN_BUILD_FUZZERS "Build the fuzzers, which need the flags of the fuzz preset" OFF)
if(NOT KILN_BUILD_FUZZERS)
  return()
endif()

# Watching each comparison in these loops would slow them tenfold, and no input is parsed there.
target_compile_options(kiln_kernels PRIVATE -fno-sanitize-coverage=trace-cmp)
