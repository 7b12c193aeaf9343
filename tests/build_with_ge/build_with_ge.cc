// build_with_ge MODEL OUTPUT [KEY=VALUE...]: lets the end-to-end tests of the options run through
// the GraphEngine API too. Each key goes to the parser and the build if they take it, and else to
// the global options.

#include <map>
#include <string>

#include "ge/ge_ir_build.h"
#include "parser/onnx_parser.h"

int main(int argc, char** argv) {
  std::map<std::string, std::string> global;
  std::map<std::string, std::string> build;
  std::map<ge::AscendString, ge::AscendString> parse;
  for (int i = 3; i < argc; ++i) {
    const std::string argument = argv[i];
    const std::string key = argument.substr(0, argument.find('='));
    const std::string value = argument.substr(key.size() + 1);
    const bool parses = ge::ir_option::ir_parser_suppported_options.contains(key);
    const bool builds = ge::ir_option::ir_builder_suppported_options.contains(key);
    if (parses) parse[key.c_str()] = value.c_str();
    if (builds) build[key] = value;
    if (!parses && !builds) global[key] = value;
  }
  ge::Graph graph("model");
  ge::ModelBufferData model;
  const bool built = argc >= 3 && ge::aclgrphBuildInitialize(global) == ge::GRAPH_SUCCESS &&
                     ge::aclgrphParseONNX(argv[1], parse, graph) == ge::GRAPH_SUCCESS &&
                     ge::aclgrphBuildModel(graph, build, model) == ge::GRAPH_SUCCESS &&
                     ge::aclgrphSaveModel(argv[2], model) == ge::GRAPH_SUCCESS;
  ge::aclgrphBuildFinalize();
  return built ? 0 : 1;
}
