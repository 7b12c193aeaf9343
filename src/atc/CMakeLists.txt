file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(atc ${sources})
target_link_libraries(atc PRIVATE kiln_shared nlohmann_json::nlohmann_json)
# Most of each file's time would go into the JSON header.
set_target_properties(atc PROPERTIES UNITY_BUILD ON)
