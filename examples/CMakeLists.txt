# Builds against an installed GraphKiln: cmake -S examples -B out -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.24)
project(GraphKilnExamples LANGUAGES C CXX)
set(CMAKE_CXX_STANDARD 11)
find_package(kiln REQUIRED)

add_executable(resnet resnet/resnet.cc)
target_link_libraries(resnet PRIVATE kiln::graph)

# The kernel links nothing, so the runtime can load it alone.
add_library(median_kernel MODULE custom_operator/median_kernel.c)
target_include_directories(median_kernel PRIVATE
  $<TARGET_PROPERTY:kiln::runtime,INTERFACE_INCLUDE_DIRECTORIES>)
add_executable(build_median custom_operator/build_median.cc)
target_link_libraries(build_median PRIVATE kiln::graph)
add_executable(run_median custom_operator/run_median.cc)
target_link_libraries(run_median PRIVATE kiln::runtime)

add_library(add_n_plugin MODULE expansion/add_n_plugin.cc)
target_link_libraries(add_n_plugin PRIVATE kiln::graph)

add_library(square_pass MODULE pass/square_pass.cc)
target_link_libraries(square_pass PRIVATE kiln::graph)
