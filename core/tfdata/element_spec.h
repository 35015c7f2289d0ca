#pragma once

#include <string>

#include "core/base/status.h"
#include "core/tensor/element_spec.h"

namespace feedline::tfdata {

// Reads a serialized tensorflow.StructuredValue.
StatusOr<ElementSpec> ReadElementSpec(const std::string& bytes);

}  // namespace feedline::tfdata
