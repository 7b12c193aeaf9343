#include "compiler/pipeline.h"

#include <algorithm>
#include <filesystem>

#include "compiler/signature.h"
#include "frontends/ge/viewer_graph.h"
#include "lower/plan_writer.h"
#include "passes/patterns.h"
#include "passes/simplify.h"

namespace kiln {
namespace {

BuildReport RunPipeline(ByteSink& sink, const Source& source, const Registry& registry,
                        const BuildOptions& options, const BuildObserver& observer) {
  // Packing and writing the weights takes most of the time.
  constexpr double kShareOfPasses = 0.2;
  const auto announce = [&](std::string_view stage, double done) {
    if (observer.progress) observer.progress(stage, done);
  };

  announce("resolve", 0);
  const auto graph = Resolve(registry, *source.graph, SignatureFor(*source.graph, options));
  if (observer.graph) observer.graph("resolve", *graph);

  PassContext context{.disabled = options.disabled_rules};
  const Passes passes = Pipeline(options);
  for (size_t i = 0; i < passes.size(); ++i) {
    announce(passes[i]->name(),
             kShareOfPasses * static_cast<double>(i) / static_cast<double>(passes.size()));
    RunPass(*passes[i], *graph, context);
    if (observer.graph) observer.graph(passes[i]->name(), *graph);
  }

  const FileNotes notes{source.hash, options.given, SerializeForViewers(*graph)};
  const uint64_t bytes = WriteModel(*graph, notes, sink, [&](double done) {
    announce("write weights", kShareOfPasses + (1 - kShareOfPasses) * done);
  });
  return {CountOperators(*source.graph), CountOperators(*graph), bytes, std::move(context.remarks)};
}

}  // namespace

Passes Pipeline(const BuildOptions& options) {
  if (!options.optimize) return {};
  const Passes stages[] = {
      SimplifyPasses(),        PatternPasses(),
      SimplifyPasses(),        CpuLoweringPasses(options.lowering),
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
