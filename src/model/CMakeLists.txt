kiln_library(model kiln_ops)

set(plan_header ${PROJECT_BINARY_DIR}/generated/model/plan_generated.h)
add_custom_command(OUTPUT ${plan_header} DEPENDS plan.fbs
  COMMAND ${FLATC} --cpp --scoped-enums -o ${PROJECT_BINARY_DIR}/generated/model
          ${CMAKE_CURRENT_SOURCE_DIR}/plan.fbs)
target_sources(kiln_model PRIVATE ${plan_header})
# The generated code needs only the headers, and Debian's archive is not position independent.
target_include_directories(kiln_model SYSTEM PRIVATE
  $<TARGET_PROPERTY:flatbuffers::flatbuffers,INTERFACE_INCLUDE_DIRECTORIES>)
