// Frozen: written against AscendCL as release 0.1 has it. Never edit it.
//
//   acl_program affine.om

#include <stdio.h>

#include "acl/acl.h"

static aclmdlDataset* Dataset(size_t bytes, void** memory) {
  aclmdlDataset* dataset = aclmdlCreateDataset();
  if (aclrtMalloc(memory, bytes, ACL_MEM_MALLOC_HUGE_FIRST) == ACL_SUCCESS) {
    aclmdlAddDatasetBuffer(dataset, aclCreateDataBuffer(*memory, bytes));
  }
  return dataset;
}

int main(int argc, char** argv) {
  const float x[] = {1, 2, 3};
  float y[2];
  uint32_t model = 0;
  aclmdlDesc* desc = aclmdlCreateDesc();
  if (argc != 2 || aclInit(NULL) || aclrtSetDevice(0) || aclmdlLoadFromFile(argv[1], &model) ||
      aclmdlGetDesc(desc, model)) {
    return 1;
  }
  void* input = NULL;
  void* output = NULL;
  aclmdlDataset* inputs = Dataset(aclmdlGetInputSizeByIndex(desc, 0), &input);
  aclmdlDataset* outputs = Dataset(aclmdlGetOutputSizeByIndex(desc, 0), &output);
  if (aclrtMemcpy(input, sizeof x, x, sizeof x, ACL_MEMCPY_HOST_TO_DEVICE) ||
      aclmdlExecute(model, inputs, outputs) ||
      aclrtMemcpy(y, sizeof y, output, sizeof y, ACL_MEMCPY_DEVICE_TO_HOST)) {
    return 1;
  }
  printf("%g %g", y[0], y[1]);
  return aclmdlUnload(model) || aclrtResetDevice(0) || aclFinalize();
}
