#pragma once

#include <string>

#include "base/files.h"
#include "cli/command.h"
#include "kiln/runtime.h"

namespace kiln::cli {

/// How pixels from 0 to 255 become a model's floats: (pixel - mean) * scale.
struct PictureFlags {
  std::string mean;
  std::string scale;
  bool imagenet = false;
  bool bgr = false;

  void Declare(Flags flags);
};

bool IsPicture(Bytes file);

/// Decodes a picture and gives it the size, layout and element type that `port` takes. Along an
/// axis that the port leaves open, the picture keeps its own size.
Tensor ReadPicture(Bytes file, const PortInfo& port, const PictureFlags& flags);

}  // namespace kiln::cli
