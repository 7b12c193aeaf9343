// The kernel of the operator Median: the middle value of each row, or with "upper", the upper of
// two middle values.

#include <stdlib.h>
#include <string.h>

#include "kiln/plugin.h"

static int64_t RowLength(const KilnCall* call) { return call->inputs[0].lengths[1]; }

static const char* Infer(const KilnCall* call) {
  if (call->input_count != 1 || call->output_count != 1 ||
      call->inputs[0].element != KILN_FLOAT32 || call->inputs[0].rank != 2 ||
      RowLength(call) == 0) {
    return "Median takes one matrix of floats, with rows that are not empty";
  }
  call->outputs[0] = call->inputs[0];
  call->outputs[0].rank = 1;
  return NULL;
}

static size_t WorkspaceBytes(const KilnCall* call) { return RowLength(call) * sizeof(float); }

static int Compare(const void* a, const void* b) {
  return (*(const float*)a > *(const float*)b) - (*(const float*)a < *(const float*)b);
}

static int TakesUpper(const KilnCall* call) {
  for (size_t i = 0; i < call->attribute_count; ++i) {
    const KilnAttribute* attribute = &call->attributes[i];
    if (strcmp(attribute->name, "upper") == 0 && attribute->ints) return attribute->ints[0] != 0;
  }
  return 0;
}

static const char* Run(const KilnCall* call, const void* const* inputs, void* const* outputs,
                       void* workspace) {
  const int64_t length = RowLength(call), middle = (length - 1 + TakesUpper(call)) / 2;
  for (int64_t row = 0; row < call->inputs[0].lengths[0]; ++row) {
    memcpy(workspace, (const float*)inputs[0] + row * length, WorkspaceBytes(call));
    qsort(workspace, length, sizeof(float), Compare);
    ((float*)outputs[0])[row] = ((const float*)workspace)[middle];
  }
  return NULL;
}

const KilnKernel* kiln_plugin_kernels(size_t* count) {
  static const KilnKernel kernel = {KILN_PLUGIN_VERSION, NULL, "Median", Infer,
                                    WorkspaceBytes,      Run};
  *count = 1;
  return &kernel;
}
