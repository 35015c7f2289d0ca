// Hashes that cursors and seeded orders depend on: their values never change.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

struct XXH3_state_s;

namespace feedline {

// XXH3, 64 bits.
uint64_t Hash(std::string_view bytes, uint64_t seed = 0);

// Gives the Hash of many texts that start alike, without reading that start again.
class HashedPrefix {
 public:
  explicit HashedPrefix(std::string_view prefix);
  uint64_t HashWith(std::string_view rest) const;

 private:
  struct Free {
    void operator()(XXH3_state_s* state) const;
  };
  using State = std::unique_ptr<XXH3_state_s, Free>;

  static State NewState();

  State state_;
};

// XXH3, 128 bits: enough to stand for the bytes.
using WideHash = std::pair<uint64_t, uint64_t>;
WideHash HashWide(std::string_view bytes, uint64_t seed = 0);

// Hashes the pair, so that neighbouring seeds and counters give unrelated results.
inline uint64_t Mix(uint64_t key, uint64_t value) {
  const auto scramble = [](uint64_t x) {  // The finalizer of SplitMix64.
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
    return x ^ (x >> 31);
  };
  return scramble(scramble(key + 0x9E3779B97F4A7C15) ^ value);
}

}  // namespace feedline
