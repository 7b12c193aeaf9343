#include "base/text.h"
#include "cli/command.h"
#include "cli/json.h"
#include "cli/model_flags.h"
#include "cli/printing.h"
#include "runtime/inspection.h"

namespace kiln::cli {
namespace {

/// An open axis is its name, or null. The shape itself is null if the rank is open.
Json PortsToJson(const std::vector<PortInfo>& ports) {
  Json list = Json::array();
  for (const PortInfo& port : ports) {
    Json shape = port.has_rank ? Json::array() : Json();
    for (const AxisInfo& axis : port.axes) {
      shape.push_back(axis.size >= 0      ? Json(axis.size)
                      : axis.name.empty() ? Json()
                                          : Json(axis.name));
    }
    list.push_back({{"name", port.name}, {"type", NameOf(port.dtype)}, {"shape", shape}});
    if (port.is_sequence) list.back()["sequence"] = true;
    if (port.is_optional) list.back()["optional"] = true;
  }
  return list;
}

std::vector<std::string> ResultTypes(const Program& program, const Step& step) {
  std::vector<std::string> types;
  for (const SlotId slot : step.outputs) {
    if (slot != kNoSlot) types.push_back(ToString(program.slots[slot].info));
  }
  return types;
}

Json StepsToJson(const Plan& plan, const Program& program) {
  Json steps = Json::array();
  for (const Step& step : program.steps) {
    steps.push_back({{"name", step.name},
                     {"type", step.operation.type()},
                     {"results", ResultTypes(program, step)},
                     {"origins", step.origins}});
    for (const int32_t body : step.programs) {
      steps.back()["bodies"].push_back(StepsToJson(plan, plan.programs[body]));
    }
  }
  return steps;
}

void PrintSteps(const Plan& plan, const Program& program, int indent) {
  for (const Step& step : program.steps) {
    fmt::print("{:{}}{:16} {:32} {}\n", "", indent, step.operation.type(),
               Join(ResultTypes(program, step)), Title(step));
    for (size_t i = 0; i < step.programs.size(); ++i) {
      fmt::print("{:{}}  body {}\n", "", indent, i);
      PrintSteps(plan, plan.programs[step.programs[i]], indent + 4);
    }
  }
}

size_t WeightBytes(const Plan& plan) {
  size_t bytes = 0;
  for (const Tensor& weight : plan.weights) bytes += weight.bytes();
  return bytes;
}

Json ModelToJson(const Model& model) {
  const Plan& plan = PlanOf(model);
  return {{"name", plan.name},
          {"producer", plan.producer},
          {"source_hash", plan.source_hash},
          {"options", plan.options},
          {"metadata", plan.metadata},
          {"inputs", PortsToJson(model.inputs())},
          {"outputs", PortsToJson(model.outputs())},
          {"weight_bytes", WeightBytes(plan)},
          {"steps", StepsToJson(plan, plan.programs[0])}};
}

void PrintModel(const Model& model) {
  constexpr size_t kLongestValue = 100;  // Metadata may hold a whole vocabulary.
  const Plan& plan = PlanOf(model);
  PrintField("model", fmt::format("{}, built by {}", Quoted(plan.name), plan.producer));
  for (const auto& [name, value] : plan.options) {
    PrintField("option", fmt::format("--{}={}", name, Quoted(value)));
  }
  for (const auto& [key, value] : plan.metadata) {
    PrintField("metadata", fmt::format("{}  {}{}", key, Quoted(value.substr(0, kLongestValue)),
                                       value.size() > kLongestValue ? "..." : ""));
  }
  PrintPorts(model);
  PrintField("weights", FormatBytes(WeightBytes(plan)));
  PrintField("steps", std::to_string(plan.programs[0].steps.size()));
  PrintSteps(plan, plan.programs[0], 2);
}

class InspectCommand final : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Positional("MODEL", path_, kModelHelp);
    flags.Switch("--json", json_, "Print it all as JSON");
    DeclareBuildOptions(flags, options_);
  }

  bool Run() override {
    const Model model = OpenModel(path_, options_);
    if (json_) {
      PrintJson(ModelToJson(model));
    } else {
      PrintModel(model);
    }
    return true;
  }

 private:
  std::string path_;
  bool json_ = false;
  BuildOptionMap options_;
};

}  // namespace

std::unique_ptr<Command> MakeInspectCommand() { return std::make_unique<InspectCommand>(); }

}  // namespace kiln::cli
