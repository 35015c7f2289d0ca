// Reads the indices in a Parquet page and looks them up, in one pass. Arrow's decoder takes twice
// as long for the indices alone.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace feedline {

class DictionaryIndices {
 public:
  DictionaryIndices() = default;
  // `page` is what follows the page's levels. It must outlive this.
  explicit DictionaryIndices(std::string_view page);

  // Fills `out` with the next values. Returns false if the indices are damaged or too few, or if
  // one is past the dictionary's end. T is uint32_t or uint64_t.
  template <typename T>
  bool LookUp(std::span<const T> dictionary, std::span<T> out);

 private:
  bool BeginRun();
  // The run's next index, if it is packed.
  uint64_t TakeIndex();

  int bits_ = 0;
  // The bytes after the current run.
  std::string_view rest_;
  int64_t left_in_run_ = 0;
  // A run either repeats one index, or packs many. `packed_` reaches to the end of the page, and
  // `place_` counts its bits.
  bool is_packed_ = false;
  uint64_t repeated_ = 0;
  std::string_view packed_;
  int64_t place_ = 0;
};

}  // namespace feedline
