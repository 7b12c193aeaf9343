#pragma once

#include <string>

// Measurements that `kiln bench` does not make. Each returns a JSON object.
namespace kiln::probes {

/// The rate of fused multiply-adds and of reads from memory, on the active instruction set.
std::string MeasureMachine(int threads);

/// These two are for a model whose inputs are all i64[batch, length]. The first gives the time that
/// a shape not seen before adds to a run, and the second the private memory along 5,000 shapes.
std::string MeasureNewShape(const std::string& path);
std::string MeasureManyShapes(const std::string& path);

}  // namespace kiln::probes
