#pragma once

// Gives an operator a CPU kernel. This header is C, and a plug-in that uses only it links nothing.
// A model names the operator but does not hold its code: load the plug-in to build and to run.

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-use-using)

enum { KILN_PLUGIN_VERSION = 1, KILN_MAX_RANK = 16 };

/// Element types, numbered as in ONNX. `kiln::DType` has the rest.
enum {
  KILN_ABSENT = 0,
  KILN_FLOAT32 = 1,
  KILN_UINT8 = 2,
  KILN_INT8 = 3,
  KILN_INT32 = 6,
  KILN_INT64 = 7,
  KILN_BOOL = 9,
  KILN_FLOAT16 = 10,
  KILN_FLOAT64 = 11
};

typedef struct KilnTensorType {
  /// `KILN_ABSENT` for an optional input that is left out.
  int32_t element;
  int32_t rank;
  /// At build time, -1 is a length that differs from run to run.
  int64_t lengths[KILN_MAX_RANK];
} KilnTensorType;

/// One of the three lists holds its value, or values. Bools and data types are integers.
typedef struct KilnAttribute {
  const char* name;
  size_t count;
  const int64_t* ints;
  const float* floats;
  const char* const* texts;
} KilnAttribute;

/// One use of the operator.
typedef struct KilnCall {
  size_t input_count;
  const KilnTensorType* inputs;
  size_t output_count;
  /// `infer` fills these. The other functions only read them.
  KilnTensorType* outputs;
  size_t attribute_count;
  const KilnAttribute* attributes;
} KilnCall;

/// Its functions may be called from several threads at once. Those that give text give null for
/// success, and else a reason that stays valid until the thread's next call.
typedef struct KilnKernel {
  /// `KILN_PLUGIN_VERSION`
  uint32_t version;
  /// The domain of an ONNX operator, or null for one that is declared with `REG_OP`.
  const char* domain;
  const char* type;
  /// The shape rule. It must refuse whatever `run` cannot take. It is called at build time, and
  /// again on the real lengths.
  const char* (*infer)(const KilnCall* call);
  /// Null for none.
  size_t (*workspace_bytes)(const KilnCall* call);
  /// Tensors are dense and row-major. The workspace is aligned to 64, and holds nothing on entry.
  /// Equal inputs must give equal outputs, as the compiler may run it on constants.
  const char* (*run)(const KilnCall* call, const void* const* inputs, void* const* outputs,
                     void* workspace);
} KilnKernel;

// NOLINTEND(modernize-use-using)

/// What a plug-in with kernels defines. The array must last as long as the process.
__attribute__((visibility("default"))) const KilnKernel* kiln_plugin_kernels(size_t* count);

#ifdef __cplusplus
}  // extern "C"

namespace kiln {

// These throw `Error`.

/// Loads a shared library, for good. Those below `$ASCEND_OPP_PATH/op_proto/custom` and
/// `$ASCEND_OPP_PATH/framework/custom` are loaded without being asked for.
void LoadPlugin(const char* path);
/// For a kernel in the program itself. The first for an operator wins.
void RegisterKernel(const KilnKernel& kernel);

}  // namespace kiln
#endif
