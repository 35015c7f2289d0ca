#include "core/base/hash.h"

#include <xxhash.h>

#include <new>

namespace feedline {

uint64_t Hash(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

HashedPrefix::HashedPrefix(std::string_view prefix) : state_(NewState()) {
  XXH3_64bits_reset(state_.get());
  XXH3_64bits_update(state_.get(), prefix.data(), prefix.size());
}

uint64_t HashedPrefix::HashWith(std::string_view rest) const {
  const State copy = NewState();
  XXH3_copyState(copy.get(), state_.get());
  XXH3_64bits_update(copy.get(), rest.data(), rest.size());
  return XXH3_64bits_digest(copy.get());
}

void HashedPrefix::Free::operator()(XXH3_state_s* state) const { XXH3_freeState(state); }

HashedPrefix::State HashedPrefix::NewState() {
  State state(XXH3_createState());
  if (state == nullptr) throw std::bad_alloc();
  return state;
}

WideHash HashWide(std::string_view bytes, uint64_t seed) {
  const XXH128_hash_t hash = XXH3_128bits_withSeed(bytes.data(), bytes.size(), seed);
  return {hash.low64, hash.high64};
}

}  // namespace feedline
