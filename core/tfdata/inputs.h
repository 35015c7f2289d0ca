#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/tfdata/constants.h"
#include "core/tfdata/graph.h"

namespace feedline::tfdata {

// Reads a dataset op's constant inputs. After a failure, reads give defaults and status() has the
// first error, so that a translation can be written as a plain list of fields.
class Inputs {
 public:
  Inputs(const tfcompat::Node& node, const Scope& scope, Allocator& memory)
      : tensors_(DataInputs(node)), scope_(scope), memory_(memory) {}

  const std::vector<std::string>& tensors() const { return tensors_; }
  const Status& status() const { return status_; }

  Column Dense(size_t input);
  int64_t Integer(size_t input);
  std::vector<std::string> Strings(size_t input);
  v1::Leaf Leaf(size_t input, bool slices);

  template <typename T>
  T Check(StatusOr<T> result) {
    status_.Update(result.status());
    return result.ok() ? *std::move(result) : T();
  }

 private:
  StatusOr<const tfcompat::Tensor*> Constant(size_t input) const;

  const std::vector<std::string> tensors_;
  const Scope& scope_;
  Allocator& memory_;

  Status status_;
};

}  // namespace feedline::tfdata
