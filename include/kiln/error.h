#pragma once

#include <stdexcept>

namespace kiln {

/// A bad model, file, option or input. The text says what was expected and what was found.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace kiln
