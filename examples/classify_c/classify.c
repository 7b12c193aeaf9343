/* Classifies a picture through AscendCL. The model has static AIPP, so it takes the picture's
 * bytes.
 *
 *   atc --framework=5 --model=resnet50.onnx --output=resnet50 --insert_op_conf=imagenet.cfg
 *   classify_c resnet50.om photo.jpg
 */

#include <stb_image.h>
#include <stb_image_resize.h>
#include <stdio.h>
#include <stdlib.h>

#include "acl/acl.h"

enum { kShownClasses = 5 };

static void Die(const char* what, const char* why) {
  fprintf(stderr, "error: %s: %s\n", what, why);
  exit(1);
}

#define CHECK(call) ((call) == ACL_SUCCESS ? (void)0 : Die(#call, aclGetRecentErrMsg()))

/* A dataset of one new buffer. */
static aclmdlDataset* CreateDataset(size_t size, void** memory) {
  aclmdlDataset* dataset = aclmdlCreateDataset();
  CHECK(aclrtMalloc(memory, size, ACL_MEM_MALLOC_HUGE_FIRST));
  CHECK(aclmdlAddDatasetBuffer(dataset, aclCreateDataBuffer(*memory, size)));
  return dataset;
}

static void DestroyDataset(aclmdlDataset* dataset) {
  aclDataBuffer* buffer = aclmdlGetDatasetBuffer(dataset, 0);
  CHECK(aclrtFree(aclGetDataBufferAddr(buffer)));
  CHECK(aclDestroyDataBuffer(buffer));
  CHECK(aclmdlDestroyDataset(dataset));
}

/* Scales the middle square of the picture to the input, which is [1, height, width, channels]. */
static void ReadPicture(const char* path, const aclmdlIODims* input, unsigned char* to) {
  const int channels = (int)input->dims[3];
  int width = 0;
  int height = 0;
  unsigned char* pixels = stbi_load(path, &width, &height, NULL, channels);
  if (pixels == NULL) Die(path, stbi_failure_reason());
  const int side = width < height ? width : height;
  const size_t corner = (size_t)((height - side) / 2) * width + (width - side) / 2;
  if (!stbir_resize_uint8(pixels + corner * channels, side, side, width * channels, to,
                          (int)input->dims[2], (int)input->dims[1], 0, channels)) {
    Die(path, "cannot resize it");
  }
  stbi_image_free(pixels);
}

static void PrintBestClasses(const float* scores, size_t count) {
  for (size_t rank = 0; rank < kShownClasses; ++rank) {
    for (size_t i = 0; i < count; ++i) {
      size_t better = 0;
      for (size_t j = 0; j < count; ++j)
        better += j < i ? scores[j] >= scores[i] : scores[j] > scores[i];
      if (better == rank) printf("class %zu: %.4f\n", i, scores[i]);
    }
  }
}

int main(int argc, char** argv) {
  if (argc != 3) Die("usage", "classify_c MODEL.om PICTURE");
  CHECK(aclInit(NULL));
  CHECK(aclrtSetDevice(0));

  uint32_t model = 0;
  aclmdlDesc* desc = aclmdlCreateDesc();
  aclmdlIODims dims;
  CHECK(aclmdlLoadFromFile(argv[1], &model));
  CHECK(aclmdlGetDesc(desc, model));
  CHECK(aclmdlGetInputDims(desc, 0, &dims));
  if (aclmdlGetInputDataType(desc, 0) != ACL_UINT8 || dims.dimCount != 4 || dims.dims[0] != 1 ||
      aclmdlGetOutputDataType(desc, 0) != ACL_FLOAT) {
    Die(argv[1], "expected a classifier with static AIPP and a batch of 1");
  }

  void* pixels = NULL;
  void* scores = NULL;
  const size_t score_bytes = aclmdlGetOutputSizeByIndex(desc, 0);
  aclmdlDataset* inputs = CreateDataset(aclmdlGetInputSizeByIndex(desc, 0), &pixels);
  aclmdlDataset* outputs = CreateDataset(score_bytes, &scores);
  ReadPicture(argv[2], &dims, pixels);
  CHECK(aclmdlExecute(model, inputs, outputs));
  PrintBestClasses(scores, score_bytes / sizeof(float));

  DestroyDataset(outputs);
  DestroyDataset(inputs);
  CHECK(aclmdlDestroyDesc(desc));
  CHECK(aclmdlUnload(model));
  CHECK(aclrtResetDevice(0));
  CHECK(aclFinalize());
  return 0;
}
