// Reads tf.train.Example in place. Hand-written: it is the hottest loop of most pipelines, and
// Protobuf would allocate every feature, wanted or not.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/tensor/dtype.h"

namespace feedline {

// One feature's values, still encoded.
struct EncodedFeature {
  // The numbers are the field numbers in tf.train.Feature.
  enum class Kind : uint8_t { kMissing, kBytes, kFloat, kInt64 };

  // For a kind other than kMissing.
  DType dtype() const {
    return kind == Kind::kBytes   ? DType::kString
           : kind == Kind::kFloat ? DType::kFloat32
                                  : DType::kInt64;
  }

  bool operator==(const EncodedFeature&) const = default;

  Kind kind = Kind::kMissing;
  // If set, `list` is just the bytes of its only field, as it nearly always is.
  bool is_bare = false;
  std::string_view list;
  int64_t count = 0;
};

// Fills one of `features` for each of `keys`. Returns false if the example is malformed.
[[nodiscard]] bool FindFeatures(std::string_view example, std::span<const std::string> keys,
                                std::span<EncodedFeature> features);

// The same for many examples, each with its own `keys.size()` places in `table`. Returns how many
// come before the first that is malformed.
[[nodiscard]] size_t FindFeaturesOfAll(std::span<const std::string_view> examples,
                                       std::span<const std::string> keys, EncodedFeature* table);

// The example's keys, up to any malformed part.
std::vector<std::string_view> ListFeatures(std::string_view example);

// Whether the record is a tf.train.SequenceExample that has a feature list of that key.
bool HasFeatureList(std::string_view example, std::string_view key);

// Sets one of `lists` for each of `keys`: the steps of that feature list of a SequenceExample, or
// nothing if it is missing. Returns false if the example is malformed.
[[nodiscard]] bool FindFeatureLists(std::string_view example, std::span<const std::string> keys,
                                    std::span<std::optional<std::vector<EncodedFeature>>> lists);

// Writes `feature.count` values of `feature.dtype()`. Strings point into the example.
void DecodeFeature(const EncodedFeature& feature, char* out);

}  // namespace feedline
