#include "compiler/pipeline.h"

#include <algorithm>
#include <filesystem>

#include "compiler/boundary.h"
#include "compiler/side_files.h"
#include "frontends/ge/dump.h"
#include "frontends/ge/viewer_graph.h"
#include "lower/plan_writer.h"
#include "passes/patterns.h"
#include "passes/simplify.h"
#include "passes/widen_halves.h"

namespace kiln {
namespace {

/// Packing and writing the weights takes most of the time.
constexpr double kShareOfPasses = 0.2;

/// Tells the observer and the log how a build goes.
class Narrator {
 public:
  Narrator(const BuildObserver& observer, LogLevel level) : observer_(observer), level_(level) {}

  void Note(std::string_view text) const { Say(fmt::format("note: {}", text)); }

  void Progress(std::string_view stage, double done) const {
    if (observer_.progress) observer_.progress(stage, done);
  }

  void StageDone(std::string_view stage, const Graph& graph) const {
    if (observer_.graph) observer_.graph(stage, graph);
    ascend::DumpStageIfAsked(graph, stage);
    if (level_ < LogLevel::kInfo) return;
    Say(fmt::format("info: {} leaves {} operators", stage, CountOperators(graph)));
  }

  void Remarks(const std::set<Remark>& remarks) const {
    if (level_ < LogLevel::kDebug) return;
    for (const auto& [rule, node, reason] : remarks) {
      Say(fmt::format("debug: {} at {}: {}", rule, Quoted(node),
                      reason.empty() ? "applied" : reason));
    }
  }

 private:
  void Say(std::string_view line) const {
    observer_.message ? observer_.message(line) : fmt::print(stderr, "{}\n", line);
  }

  const BuildObserver& observer_;
  LogLevel level_;
};

std::set<Remark> RunPasses(Graph& graph, const BuildOptions& options, const SideFiles& files,
                           const Narrator& narrator) {
  PassContext context{.disabled = options.disabled_rules};
  const Passes passes = Pipeline(options);
  for (const std::string& name :
       ApplyFusionSwitches(files.fusion_switches, passes, context.disabled)) {
    narrator.Note(fmt::format("fusion_switch_file: there is no pass or rule {}", Quoted(name)));
  }
  for (size_t i = 0; i < passes.size(); ++i) {
    narrator.Progress(passes[i]->name(),
                      kShareOfPasses * static_cast<double>(i) / static_cast<double>(passes.size()));
    RunPass(*passes[i], graph, context);
    narrator.StageDone(passes[i]->name(), graph);
  }
  narrator.Remarks(context.remarks);
  return std::move(context.remarks);
}

std::vector<Sample> ReadSamplesFor(const Graph& graph, const BuildOptions& options,
                                   std::string_view option, const std::string& folder) {
  std::vector<PortInfo> ports;
  for (const Value* input : graph.inputs()) ports.push_back(PortOf(*input));
  return WithContext([&] { return fmt::format("option {}", option); },
                     [&] { return ReadSamples(folder, ports, options.read_picture); });
}

/// `options`, with what the passes need of the files that they name.
BuildOptions Settle(BuildOptions options, const SideFiles& files, const Graph& resolved) {
  options.lowering.weights.kept = {files.kept_nodes.begin(), files.kept_nodes.end()};
  if (options.calibrates() && options.optimize) {
    options.samples = ReadSamplesFor(resolved, options, "calibrate", options.calibration_folder);
  }
  return options;
}

BuildReport RunPipeline(ByteSink& sink, const Source& source, const Registry& registry,
                        const BuildOptions& options, const BuildObserver& observer) {
  const Narrator narrator(observer, options.log);
  for (const std::string& notice : options.notices) narrator.Note(notice);
  const SideFiles files = ReadSideFiles(options);
  RequireKeptNodes(files, *source.graph);

  narrator.Progress("resolve", 0);
  const auto [graph, interface] = ResolveModel(WithMappedTypes(registry, files, *source.graph),
                                               *source.graph, options, files.aipp);
  narrator.StageDone("resolve", *graph);

  std::set<Remark> remarks = RunPasses(*graph, Settle(options, files, *graph), files, narrator);

  ascend::DumpStageIfAsked(*graph, ascend::kLastStage);
  const FileNotes notes{source.hash, options.given, SerializeForViewers(*graph), interface,
                        options.reuse_memory};
  const uint64_t bytes = WriteModel(*graph, notes, sink, [&](double done) {
    narrator.Progress("write weights", kShareOfPasses + (1 - kShareOfPasses) * done);
  });
  return {CountOperators(*source.graph), CountOperators(*graph), bytes, std::move(remarks)};
}

}  // namespace

Passes Pipeline(const BuildOptions& options) {
  if (!options.optimize) return {};
  const Passes stages[] = {
      {WidenHalvesPass()},
      SimplifyPasses(),
      PatternPasses(),
      SimplifyPasses(),
      CpuLoweringPasses(options.lowering),
      {MergeEqualNodesPass()},
  };
  Passes passes;
  for (const Passes& stage : stages) passes.insert(passes.end(), stage.begin(), stage.end());
  return passes;
}

BuildReport CompileInto(ByteSink& sink, const Source& source, const Registry& registry,
                        const BuildOptions& options, const BuildObserver& observer) {
  return WithContext([&] { return source.label; },
                     [&] { return RunPipeline(sink, source, registry, options, observer); });
}

BuildReport CompileToFile(const std::string& path, const Source& source, const Registry& registry,
                          const BuildOptions& options, const BuildObserver& observer) {
  if (std::error_code absent; std::filesystem::equivalent(path, source.label, absent)) {
    Fail("{}: the output would replace the source model", path);
  }
  AtomicFile file(path);
  BuildReport report = CompileInto(file, source, registry, options, observer);
  file.Commit();
  return report;
}

Model CompileToModel(const Source& source, const Registry& registry, const BuildOptions& options,
                     const BuildObserver& observer) {
  const auto memory = std::make_shared<MemorySink>();
  CompileInto(*memory, source, registry, options, observer);
  return Model::FromMemory(memory->bytes(), memory, {.verify_weights = false});
}

void Build(const std::string& source, const std::string& output, const BuildOptionMap& options) {
  const BuildOptions parsed = ParseOptions(options);
  CompileToFile(output, LoadSource(source), BuiltInOperators(), parsed);
}

Model Compile(const std::string& source, const BuildOptionMap& options) {
  const BuildOptions parsed = ParseOptions(options);
  return CompileToModel(LoadSource(source), BuiltInOperators(), parsed);
}

}  // namespace kiln
