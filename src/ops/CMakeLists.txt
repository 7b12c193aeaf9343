kiln_library(ops kiln_base ${CMAKE_DL_LIBS})
