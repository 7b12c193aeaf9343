kiln_library(frontend_aipp kiln_base protobuf::libprotobuf)
