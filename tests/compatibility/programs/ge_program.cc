// Frozen: written against the GraphEngine API of release 0.1. Never edit it.
//
//   ge_program SOURCE OUTPUT    reads an .air or .onnx file, and writes OUTPUT.air and OUTPUT.om

#include <map>
#include <string>

#include "ge/ge_ir_build.h"
#include "parser/onnx_parser.h"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::map<std::string, std::string> options;
  const std::map<ge::AscendString, ge::AscendString> parser_options;
  const bool is_air = std::string(argv[1]).find(".air") != std::string::npos;
  ge::Graph graph("frozen");
  ge::ModelBufferData model;
  const bool is_done =
      ge::aclgrphBuildInitialize(options) == ge::GRAPH_SUCCESS &&
      (is_air ? graph.LoadFromFile(argv[1])
              : ge::aclgrphParseONNX(argv[1], parser_options, graph)) == ge::GRAPH_SUCCESS &&
      graph.SaveToFile(argv[2] + std::string(".air")) == ge::GRAPH_SUCCESS &&
      ge::aclgrphBuildModel(graph, options, model) == ge::GRAPH_SUCCESS &&
      ge::aclgrphSaveModel(argv[2], model) == ge::GRAPH_SUCCESS;
  ge::aclgrphBuildFinalize();
  return is_done ? 0 : 1;
}
