kiln_library(api_ge kiln_compiler)
target_link_libraries(kiln_api_ge PRIVATE nlohmann_json::nlohmann_json)
