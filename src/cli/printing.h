#pragma once

#include <string>
#include <string_view>

#include "kiln/runtime.h"
#include "model/plan.h"

// The pieces of text that several commands print.
namespace kiln::cli {

/// As in "1 run" and "2 runs".
std::string Counted(size_t count, std::string_view noun);
/// As in "f32[1,1000]" or "a sequence of 3".
std::string DescribeDatum(const Datum& datum);
/// The element with this row-major index.
std::string DescribeElement(const Tensor& tensor, int64_t index);
/// The step under the user's names, as in "conv1 + bn1 + relu".
std::string Title(const Step& step);
std::vector<std::string> ResultTypes(const Program& program, const Step& step);

/// One line of a summary.
void PrintField(std::string_view label, std::string_view text);
/// One such line for each input and output.
void PrintPorts(const Model& model);

}  // namespace kiln::cli
