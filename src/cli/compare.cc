#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/text.h"
#include "cli/command.h"
#include "cli/inputs.h"
#include "cli/model_flags.h"
#include "cli/printing.h"
#include "cli/report.h"
#include "compiler/comparison.h"
#include "compiler/pipeline.h"
#include "model/om_file.h"
#include "ops/movement.h"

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

Tensor ChannelsLast(const Tensor& tensor) {
  Ints order(tensor.shape().size());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return Operation(Transpose{order}).Compute(std::vector{tensor})[0].tensor();
}

/// Unset unless `result` is an image or a signal like `source`, with its channels first or last.
std::optional<double> ErrorInEitherLayout(const Datum& result, const Datum& source) {
  if (!result.is_tensor() || !source.is_tensor() || source.tensor().shape().size() < 3) return {};
  std::optional<double> error;
  for (const Tensor& form : {source.tensor(), ChannelsLast(source.tensor())}) {
    if (form.dtype() != result.tensor().dtype() || form.shape() != result.tensor().shape())
      continue;
    error = std::min(RelativeError(result, form), error.value_or(HUGE_VAL));
  }
  return error;
}

struct TensorError {
  const Step* step;
  std::string tensor;
  double error;
  /// Those that made the step.
  std::set<std::string_view> rules;
};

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

  /// The source's name for a result of `step`, and the error in it. Unset if it has no such value.
  std::optional<TensorError> ErrorOf(const Step& step, const std::string& name,
                                     const Datum& result) const {
    if (by_name_.contains(name)) {
      return TensorError{&step, name, RelativeError(result, values_.at(by_name_.at(name)))};
    }
    // A value loses its name when its channels move last. It is then the result of the latest
    // source node that the step computes.
    const Step* latest = nullptr;
    for (const std::string& origin : step.origins) {
      if (last_step_of_.contains(origin)) latest = std::max(latest, last_step_of_.at(origin));
    }
    if (latest == nullptr || OnlyMoves(step) || step.outputs.size() > 1) return std::nullopt;
    const SlotId slot = latest->outputs[0];
    const std::optional<double> error = ErrorInEitherLayout(result, values_.at(slot));
    if (!error) return std::nullopt;
    return TensorError{&step, main_.slots[slot].info.name, *error};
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
    flags.Number(
        "--of-largest,--of_largest", "X", tolerance_,
        "Error allowed, relative to a result's largest element (default: max_error, or 1e-3)");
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
    report.tolerance = tolerance_.value_or(options.max_error.value_or(kDefaultOfLargest));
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
                      Report& report) {
    const SlotValues values =
        RunKeepingAll(report.model, inputs, Engine::kCpu, model_flags_.threads());
    auto remarks = report.RemarksByStep();
    const Program& main = PlanOf(report.model).programs[0];
    for (const Step& step : main.steps) {
      for (const SlotId slot : step.outputs) {
        auto found = expected.ErrorOf(step, main.slots[slot].info.name, values.at(slot));
        if (!found) continue;
        for (const Remark& remark : remarks[&step]) {
          if (remark.reason.empty()) found->rules.insert(remark.rule);
        }
        report.errors[&step] = std::max(report.errors[&step], found->error);
        tensors_.push_back(std::move(*found));
      }
    }
  }

  /// Null if there is none.
  const TensorError* FirstOver(double tolerance) const {
    const auto first = std::ranges::find_if(
        tensors_, [&](const TensorError& tensor) { return tensor.error > tolerance; });
    return first != tensors_.end() ? &*first : nullptr;
  }

  static Json ToJson(const TensorError& tensor) {
    return {{"name", tensor.step->name},       {"type", tensor.step->operation.type()},
            {"origins", tensor.step->origins}, {"tensor", tensor.tensor},
            {"error", Finite(tensor.error)},   {"rules", tensor.rules}};
  }

  Json ToJson(const Report& report, bool agrees) const {
    const TensorError* first = FirstOver(report.tolerance);
    Json json = {{"agrees", agrees},
                 {"tolerance", report.tolerance},
                 {"first_over_tolerance", first != nullptr ? ToJson(*first) : Json()},
                 {"outputs", Json::object()},
                 {"steps", Json::array()}};
    for (const auto& [name, error] : outputs_) json["outputs"][name] = Finite(error);
    for (const TensorError& tensor : tensors_) json["steps"].push_back(ToJson(tensor));
    return json;
  }

  void Print(const Report& report, bool agrees) const {
    const TensorError* first = FirstOver(report.tolerance);
    fmt::print("    error  {:16} nodes -> tensor\n", "operator");
    for (const TensorError& row : tensors_) {
      const char mark = &row == first ? '>' : (row.error > report.tolerance ? '!' : ' ');
      fmt::print("{} {:7.1e}  {:16} {}{}{}\n", mark, row.error, row.step->operation.type(),
                 Title(*row.step), row.tensor.empty() ? "" : " -> ", row.tensor);
    }
    fmt::print("\n");
    if (first != nullptr) {
      PrintField("first over",
                 fmt::format("{}  differs by {:.1e}", Title(*first->step), first->error));
      PrintField("made by", first->rules.empty() ? "no rule" : Join(first->rules));
    }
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
  std::vector<TensorError> tensors_;
};

}  // namespace

std::unique_ptr<Command> MakeCompareCommand() { return std::make_unique<CompareCommand>(); }

}  // namespace kiln::cli
