// Philox4x32-10, giving the same words as TensorFlow. Any word can be computed without computing
// those before it.
#pragma once

#include <array>
#include <cstdint>

namespace feedline {

struct SeedPair {
  bool operator==(const SeedPair&) const = default;

  uint64_t seed = 0;
  uint64_t seed2 = 0;
};

class Philox {
 public:
  using Block = std::array<uint32_t, 4>;

  static constexpr int kRounds = 10;
  static constexpr std::array<uint32_t, 2> kFactors = {0xD2511F53, 0xCD9E8D57};
  static constexpr std::array<uint32_t, 2> kKeySteps = {0x9E3779B9, 0xBB67AE85};

  static Block Encrypt(uint64_t key, Block counter) {
    auto key0 = static_cast<uint32_t>(key);
    auto key1 = static_cast<uint32_t>(key >> 32);
#pragma GCC unroll 10
    for (int round = 0; round < kRounds; ++round) {
      const uint64_t p = uint64_t{kFactors[0]} * counter[0];
      const uint64_t q = uint64_t{kFactors[1]} * counter[2];
      counter = {High(q) ^ counter[1] ^ key0, Low(q), High(p) ^ counter[3] ^ key1, Low(p)};
      key0 += kKeySteps[0];
      key1 += kKeySteps[1];
    }
    return counter;
  }

  explicit Philox(SeedPair seeds) : seeds_(seeds) {}

  const SeedPair& seeds() const { return seeds_; }

  // The words from 4 * number on.
  Block BlockAt(uint64_t number) const {
    return Encrypt(seeds_.seed, {Low(number), High(number), Low(seeds_.seed2), High(seeds_.seed2)});
  }

  uint32_t Word(uint64_t index) {
    if (index / 4 != block_number_) block_ = BlockAt(block_number_ = index / 4);
    return block_[index % 4];
  }

 private:
  static uint32_t Low(uint64_t value) { return static_cast<uint32_t>(value); }
  static uint32_t High(uint64_t value) { return static_cast<uint32_t>(value >> 32); }

  SeedPair seeds_;
  uint64_t block_number_ = ~uint64_t{0};
  Block block_{};
};

}  // namespace feedline
