#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/text.h"
#include "cli/command.h"
#include "cli/comparison.h"
#include "cli/inputs.h"
#include "cli/model_flags.h"
#include "cli/printing.h"
#include "cli/report.h"
#include "compiler/pipeline.h"
#include "model/om_file.h"
#include "ops/movement.h"
#include "ops/shape.h"

namespace kiln::cli {
namespace {

constexpr double kDefaultOfLargest = 1e-3;

using SlotValues = std::map<SlotId, Datum>;

/// Runs the model's steps, with the result of each kept as an output.
SlotValues RunKeepingAll(const Model& model, const std::vector<Datum>& inputs, Engine engine,
                         int threads) {
  Plan plan = PlanOf(model);
  Program& main = plan.programs[0];
  for (const Step& step : main.steps) {
    main.outputs.insert(main.outputs.end(), step.outputs.begin(), step.outputs.end());
  }
  plan.output_names.resize(main.outputs.size());
  plan.interface = {};
  const auto file = std::make_shared<MemorySink>();
  WriteOm(plan, [&](size_t index) { return plan.weights[index]; }, "", *file);
  const Model opened = Model::FromMemory(file->bytes(), file, {.verify_weights = false});

  std::vector<Datum> outputs(main.outputs.size());
  MakeSession(opened, {.threads = threads}, engine).Run(inputs, outputs);
  SlotValues values;
  for (size_t i = 0; i < outputs.size(); ++i) values[main.outputs[i]] = outputs[i];
  return values;
}

/// Over the largest expected magnitude. Infinite if they differ in a way that has no such measure.
double RelativeError(const Datum& actual, const Datum& expected) {
  const Comparison result = Compare(actual, expected, {.of_largest = 1e30});
  return result.fault.empty() ? result.error_of_largest : std::numeric_limits<double>::infinity();
}

Tensor ChannelsLast(const Tensor& tensor) {
  Ints order(tensor.shape().size());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return Operation(Transpose{order}).Compute(std::vector{tensor})[0].tensor();
}

/// What the source model computes on the reference engine, with no rule applied.
class SourceValues {
 public:
  SourceValues(const Model& plain, const std::vector<Datum>& inputs)
      : main_(PlanOf(plain).programs[0]),
        values_(RunKeepingAll(plain, inputs, Engine::kReference, 1)) {
    for (const Step& step : main_.steps) {
      for (const SlotId slot : step.outputs) by_name_[main_.slots[slot].info.name] = slot;
      for (const std::string& origin : step.origins) last_step_of_[origin] = &step;
    }
    by_name_.erase("");
  }

  const Datum& output(size_t index) const { return values_.at(main_.outputs[index]); }

  /// The error in a step's first result. Unset if the source has no such value.
  std::optional<double> ErrorOf(const Step& step, const std::string& name,
                                const Datum& result) const {
    if (by_name_.contains(name)) return RelativeError(result, values_.at(by_name_.at(name)));

    // A value loses its name when its channels move last. It is then the result of the latest
    // source node that the step computes.
    const Step* latest = nullptr;
    for (const std::string& origin : step.origins) {
      if (last_step_of_.contains(origin)) latest = std::max(latest, last_step_of_.at(origin));
    }
    const bool only_moves = step.operation.As<Transpose>() || step.operation.As<Reshape>();
    if (latest == nullptr || only_moves || !result.is_tensor()) return std::nullopt;
    const Datum& source = values_.at(latest->outputs[0]);
    if (!source.is_tensor() || source.tensor().shape().size() < 4) return std::nullopt;
    std::optional<double> error;
    for (const Tensor& form : {source.tensor(), ChannelsLast(source.tensor())}) {
      if (form.dtype() != result.tensor().dtype() || form.shape() != result.tensor().shape())
        continue;
      error = std::min(RelativeError(result, form), error.value_or(HUGE_VAL));
    }
    return error;
  }

 private:
  const Program& main_;
  SlotValues values_;
  std::map<std::string, SlotId> by_name_;
  std::map<std::string, const Step*> last_step_of_;
};

/// JSON has no infinity.
double Finite(double error) { return std::min(error, std::numeric_limits<double>::max()); }

class CompareCommand final : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Positional("MODEL", path_, "The source model. Any options of `kiln build` apply");
    flags.Number("--of-largest", "X", tolerance_,
                 "Error allowed, relative to a result's largest element (default: 1e-3)");
    flags.Switch("--json", json_, "Print the errors as JSON");
    flags.Text("--html", "FILE", html_path_, "Also write a page with the graph, errors and times");
    input_flags_.Declare(flags);
    model_flags_.Declare(flags);
  }

  bool Run() override {
    model_flags_.ChooseKernels();
    const Source source = LoadSource(path_);
    BuildOptions options = ParseOptions(model_flags_.options());
    options.read_picture = input_flags_.picture.Reader();
    Report report = CompileForReport(source, options);
    report.tolerance = tolerance_.value_or(kDefaultOfLargest);
    const std::vector<Datum> inputs = GatherInputs(report.model, input_flags_, true).values;

    options.optimize = false;
    options.notices.clear();
    const Model plain = CompileToModel(source, BuiltInOperators(), options);
    const SourceValues expected(plain, inputs);
    const Session session = model_flags_.OpenSession(report.model);
    FindOutputErrors(session, inputs, expected);
    FindStepErrors(inputs, expected, report);

    if (!html_path_.empty()) {
      report.Measure(session, inputs);
      WriteHtml(html_path_, report);
    }
    const bool agrees = std::ranges::all_of(
        outputs_, [&](const auto& output) { return output.second <= report.tolerance; });
    json_ ? PrintJson(ToJson(report, agrees)) : Print(report, agrees);
    return agrees;
  }

 private:
  /// From the model as it is shipped, since keeping every result changes its memory plan.
  void FindOutputErrors(const Session& session, const std::vector<Datum>& inputs,
                        const SourceValues& expected) {
    const std::vector<PortInfo>& ports = session.model().outputs();
    std::vector<Datum> outputs(ports.size());
    session.Run(inputs, outputs);
    for (size_t i = 0; i < ports.size(); ++i) {
      outputs_.emplace_back(ports[i].name, RelativeError(outputs[i], expected.output(i)));
    }
  }

  void FindStepErrors(const std::vector<Datum>& inputs, const SourceValues& expected,
                      Report& report) const {
    const SlotValues values =
        RunKeepingAll(report.model, inputs, Engine::kCpu, model_flags_.threads());
    const Program& main = PlanOf(report.model).programs[0];
    for (const Step& step : main.steps) {
      const SlotId result = step.outputs[0];
      const auto error = expected.ErrorOf(step, main.slots[result].info.name, values.at(result));
      if (error) report.errors[&step] = *error;
    }
  }

  Json ToJson(const Report& report, bool agrees) const {
    Json json = {{"agrees", agrees}, {"outputs", Json::object()}, {"steps", Json::array()}};
    for (const auto& [name, error] : outputs_) json["outputs"][name] = Finite(error);
    for (const auto& [step, error] : report.errors) {
      json["steps"].push_back({{"name", step->name},
                               {"type", step->operation.type()},
                               {"origins", step->origins},
                               {"error", Finite(error)}});
    }
    return json;
  }

  void Print(const Report& report, bool agrees) const {
    fmt::print("    error  {:16} nodes\n", "operator");
    for (const auto& [step, error] : report.errors) {
      fmt::print("{} {:7.1e}  {:16} {}\n", error > report.tolerance ? '!' : ' ', error,
                 step->operation.type(), Title(*step));
    }
    fmt::print("\n");
    for (const auto& [name, error] : outputs_) {
      PrintField("output",
                 fmt::format("{}  differs by {:.1e} of its largest element", name, error));
    }
    PrintField(agrees ? "agrees" : "DISAGREES",
               fmt::format("with the reference engine, at a tolerance of {:g}", report.tolerance));
  }

  std::string path_;
  std::string html_path_;
  std::optional<double> tolerance_;
  bool json_ = false;
  InputFlags input_flags_;
  ModelFlags model_flags_;
  std::vector<std::pair<std::string, double>> outputs_;
};

}  // namespace

std::unique_ptr<Command> MakeCompareCommand() { return std::make_unique<CompareCommand>(); }

}  // namespace kiln::cli
