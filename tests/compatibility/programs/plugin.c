// Frozen: written against kiln/plugin.h of release 0.1. Never edit it.
// The ONNX operator acme.Scale multiplies a vector by its attribute "by".

#include <string.h>

#include "kiln/plugin.h"

static const char* Infer(const KilnCall* call) {
  if (call->input_count != 1 || call->output_count != 1 || call->inputs[0].rank != 1 ||
      call->inputs[0].element != KILN_FLOAT32 || call->attribute_count != 1 ||
      strcmp(call->attributes[0].name, "by") != 0 || call->attributes[0].floats == NULL) {
    return "Scale takes one vector of floats, and the attribute by";
  }
  call->outputs[0] = call->inputs[0];
  return NULL;
}

static const char* Run(const KilnCall* call, const void* const* inputs, void* const* outputs,
                       void* workspace) {
  (void)workspace;
  for (int64_t i = 0; i < call->inputs[0].lengths[0]; ++i) {
    ((float*)outputs[0])[i] = ((const float*)inputs[0])[i] * call->attributes[0].floats[0];
  }
  return NULL;
}

const KilnKernel* kiln_plugin_kernels(size_t* count) {
  // The version is spelled out, as it stands in a plug-in that was compiled back then.
  static const KilnKernel kernel = {1, "acme", "Scale", Infer, NULL, Run};
  *count = 1;
  return &kernel;
}
