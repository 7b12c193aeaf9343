add_executable(classify_c classify.c)
set_target_properties(classify_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(classify_c PRIVATE -Wall -Wextra -Wpedantic)
target_link_libraries(classify_c PRIVATE kiln::ascendcl PkgConfig::stb)
