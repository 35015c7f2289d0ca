#include "core/formats/records/example.h"

#include <algorithm>
#include <utility>

#include "core/base/endian.h"
#include "core/formats/records/varints.h"

namespace feedline {
namespace {

using Kind = EncodedFeature::Kind;

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

// Takes a varint off the front of `bytes`.
inline bool TakeVarint(std::string_view& bytes, uint64_t& value) {
  if (!bytes.empty() && (bytes[0] & 0x80) == 0) {
    value = static_cast<uint8_t>(bytes[0]);
    bytes.remove_prefix(1);
    return true;
  }
  value = 0;
  const size_t limit = std::min<size_t>(bytes.size(), 10);
  for (size_t i = 0; i < limit; ++i) {
    const auto byte = static_cast<uint8_t>(bytes[i]);
    value |= uint64_t{byte & 0x7FU} << (7 * i);
    if (byte < 0x80) {
      bytes.remove_prefix(i + 1);
      return true;
    }
  }
  return false;
}

// Calls `visit(number, wire type, bytes)` for each field, until it returns false. The bytes of a
// varint or fixed field are its encoding, so that packed and unpacked values look alike.
template <typename Visitor>
bool ForEachField(std::string_view message, Visitor&& visit) {
  while (!message.empty()) {
    uint64_t tag = 0;
    uint64_t size = 0;
    if (!TakeVarint(message, tag) || tag >> 3 == 0) return false;
    const auto type = static_cast<WireType>(tag & 7);
    if (type == kDelimited) {
      if (!TakeVarint(message, size)) return false;
    } else if (type == kVarint) {
      std::string_view rest = message;
      if (!TakeVarint(rest, size)) return false;
      size = message.size() - rest.size();
    } else if (type == kFixed32 || type == kFixed64) {
      size = type == kFixed32 ? 4 : 8;
    } else {
      return false;
    }
    if (size > message.size() || !visit(tag >> 3, type, message.substr(0, size))) return false;
    message.remove_prefix(size);
  }
  return true;
}

// For the bytes of one field of a list. Returns -1 if they are not whole values.
inline int64_t CountPacked(Kind kind, std::string_view bytes) {
  if (kind == Kind::kBytes) return 1;
  if (kind == Kind::kFloat) return bytes.size() % 4 == 0 ? std::ssize(bytes) / 4 : -1;
  return bytes.size() == 1 && (bytes[0] & 0x80) == 0 ? 1 : CountVarints(bytes);
}

// Returns the end of what it wrote.
inline char* DecodePacked(Kind kind, std::string_view bytes, char* out) {
  if (kind == Kind::kFloat) return std::copy(bytes.begin(), bytes.end(), out);
  if (kind == Kind::kInt64) {
    auto* const numbers = reinterpret_cast<int64_t*>(out);
    if (bytes.size() != 1) return reinterpret_cast<char*>(DecodeVarints(bytes, numbers));
    *numbers = static_cast<uint8_t>(bytes[0]);
    return out + sizeof *numbers;
  }
  *reinterpret_cast<std::string_view*>(out) = bytes;
  return out + sizeof(std::string_view);
}

bool CountValues(EncodedFeature& feature) {
  const WireType unpacked = feature.kind == Kind::kBytes   ? kDelimited
                            : feature.kind == Kind::kFloat ? kFixed32
                                                           : kVarint;
  return ForEachField(feature.list, [&](uint64_t number, WireType type, std::string_view bytes) {
    if (number != 1) return true;
    const int64_t count =
        type == kDelimited || type == unpacked ? CountPacked(feature.kind, bytes) : -1;
    feature.count += count;
    return count >= 0;
  });
}

// Takes a delimited field off the front, if it has this number and a length of at most two bytes.
// This is a fast path for the layout that writers use in practice.
[[gnu::always_inline]] inline bool TakeUsual(std::string_view& bytes, int number,
                                             std::string_view& field) {
  if (bytes.size() < 3 || bytes[0] != (number << 3 | kDelimited)) return false;
  size_t size = static_cast<uint8_t>(bytes[1]);
  size_t start = 2;
  if (size >= 0x80) {
    if ((bytes[2] & 0x80) != 0) return false;
    size = (size & 0x7F) | static_cast<size_t>(bytes[2]) << 7;
    start = 3;
  }
  if (size > bytes.size() - start) return false;
  field = {bytes.data() + start, size};
  bytes.remove_prefix(start + size);
  return true;
}

[[gnu::always_inline]] inline bool IsOnly(std::string_view message, int number,
                                          std::string_view& field) {
  return TakeUsual(message, number, field) && message.empty();
}

bool ReadAnyFeature(std::string_view message, EncodedFeature& feature) {
  feature = {};
  const bool valid =
      ForEachField(message, [&](uint64_t number, WireType type, std::string_view list) {
        if (number <= static_cast<uint64_t>(Kind::kInt64))
          feature = {.kind = static_cast<Kind>(number), .list = list};
        return type == kDelimited || number > static_cast<uint64_t>(Kind::kInt64);
      });
  return valid && CountValues(feature);
}

[[gnu::always_inline]] inline bool ReadFeature(std::string_view message, EncodedFeature& feature) {
  const int number = message.empty() ? 0 : static_cast<uint8_t>(message[0]) >> 3;
  std::string_view list;
  std::string_view values;
  if (number < 1 || number > 3 || !IsOnly(message, number, list) || !IsOnly(list, 1, values))
    return ReadAnyFeature(message, feature);
  const auto kind = static_cast<Kind>(number);
  const int64_t count = CountPacked(kind, values);
  feature = {kind, /*is_bare=*/true, values, count};
  return count >= 0;
}

// Calls `visit(bytes)` for each occurrence of field 1, which must be a message.
template <typename Visitor>
bool ForEachFirstField(std::string_view message, Visitor&& visit) {
  for (std::string_view field; TakeUsual(message, 1, field);) {
    if (!visit(field)) return false;
  }
  return ForEachField(message, [&](uint64_t number, WireType type, std::string_view bytes) {
    return number != 1 || (type == kDelimited && visit(bytes));
  });
}

// Most keys have 4 to 16 bytes, for which a call of memcmp would cost more than comparing.
[[gnu::always_inline]] inline bool IsKey(std::string_view key, std::string_view wanted) {
  const auto have_same_ends = [&]<typename Word>(Word /*type*/) {
    const size_t last = key.size() - sizeof(Word);
    return LoadLittleEndian<Word>(&key[last]) == LoadLittleEndian<Word>(&wanted[last]) &&
           LoadLittleEndian<Word>(key.data()) == LoadLittleEndian<Word>(wanted.data());
  };
  if (key.size() != wanted.size()) return false;
  if (key.size() < 4) return key == wanted;
  if (key.size() < 8) return have_same_ends(uint32_t{});
  return have_same_ends(uint64_t{}) && (key.size() <= 16 || key == wanted);
}

[[gnu::always_inline]] inline bool ReadIfWanted(std::string_view key, std::string_view value,
                                                std::span<const std::string> keys,
                                                std::span<EncodedFeature> features) {
  for (size_t i = 0; i < keys.size(); ++i) {
    if (IsKey(key, keys[i])) return ReadFeature(value, features[i]);
  }
  return true;
}

// FindFeatures, for an example of any layout.
bool FindAnyFeatures(std::string_view example, std::span<const std::string> keys,
                     std::span<EncodedFeature> features) {
  const auto read_entry = [&](std::string_view entry) {
    std::string_view key;
    std::string_view value;
    return ForEachField(entry,
                        [&](uint64_t number, WireType type, std::string_view bytes) {
                          if (number <= 2) (number == 1 ? key : value) = bytes;
                          return type == kDelimited || number > 2;
                        }) &&
           ReadIfWanted(key, value, keys, features);
  };
  return ForEachFirstField(
      example, [&](std::string_view map) { return ForEachFirstField(map, read_entry); });
}

// All of an example but its values. If the features have fixed sizes, a writer repeats it in each
// example, and comparing it takes a fraction of the time that parsing does.
class Frame {
 public:
  // Matches nothing unless the example has the usual layout.
  Frame(std::string_view example, std::span<const std::string> keys)
      : first_(example), features_(keys.size()) {
    std::string_view map;
    if (example.size() < sizeof(uint64_t) || !IsOnly(example, 1, map)) return;
    for (size_t begin = 0; !map.empty();) {
      std::string_view entry;
      std::string_view key;
      std::string_view value;
      if (!TakeUsual(map, 1, entry) || !TakeUsual(entry, 1, key) || !IsOnly(entry, 2, value))
        return;
      if (const auto wanted = std::ranges::find(keys, key); wanted != keys.end()) {
        EncodedFeature& feature = features_[wanted - keys.begin()];
        if (feature.is_bare || !ReadFeature(value, feature) || !feature.is_bare) return;
        value = feature.list;
      }
      const size_t end = value.data() - example.data();
      AddWords(std::exchange(begin, end + value.size()), end);
    }
    is_usual_ = !words_.empty();
  }

  // As FindFeatures, but false may also mean that the example has another frame.
  bool Find(std::string_view example, EncodedFeature* found) const {
    if (!is_usual_ || example.size() != first_.size()) return false;
    uint64_t difference = 0;
    for (const Word& word : words_)
      difference |= (LoadLittleEndian<uint64_t>(&example[word.offset]) ^ word.bits) & word.mask;
    if (difference != 0) return false;
    for (EncodedFeature feature : features_) {
      if (feature.is_bare)
        feature.list = {example.data() + (feature.list.data() - first_.data()),
                        feature.list.size()};
      if (feature.kind == Kind::kInt64) feature.count = CountPacked(Kind::kInt64, feature.list);
      if (feature.count < 0) return false;
      *found++ = feature;
    }
    return true;
  }

 private:
  struct Word {
    size_t offset;
    uint64_t bits;
    uint64_t mask = 0;
  };

  void AddWords(size_t begin, size_t end) {
    for (size_t byte = begin; byte < end; ++byte) {
      if (words_.empty() || byte >= words_.back().offset + sizeof(uint64_t)) {
        const size_t offset = std::min(byte, first_.size() - sizeof(uint64_t));
        words_.push_back({offset, LoadLittleEndian<uint64_t>(&first_[offset])});
      }
      words_.back().mask |= uint64_t{0xFF} << 8 * (byte - words_.back().offset);
    }
  }

  const std::string_view first_;
  std::vector<EncodedFeature> features_;
  std::vector<Word> words_;
  bool is_usual_ = false;
};

}  // namespace

bool FindFeatures(std::string_view example, std::span<const std::string> keys,
                  std::span<EncodedFeature> features) {
  std::fill(features.begin(), features.end(), EncodedFeature());
  // As in any Protobuf map, the last entry for a key wins.
  std::string_view map;
  if (IsOnly(example, 1, map)) {
    std::string_view entry;
    std::string_view key;
    std::string_view value;
    while (TakeUsual(map, 1, entry) && TakeUsual(entry, 1, key) && IsOnly(entry, 2, value)) {
      if (!ReadIfWanted(key, value, keys, features)) return false;
      if (map.empty()) return true;
    }
  }
  return FindAnyFeatures(example, keys, features);
}

size_t FindFeaturesOfAll(std::span<const std::string_view> examples,
                         std::span<const std::string> keys, EncodedFeature* table) {
  constexpr size_t kAhead = 8;
  const bool may_be_alike = examples.size() > kAhead && examples[0].size() == examples[1].size();
  const Frame frame(may_be_alike ? examples[0] : "", keys);
  for (size_t i = 0; i < examples.size(); ++i, table += keys.size()) {
    // Each length says where the next field is, so a cache miss would hold up all that follows.
    if (i + kAhead < examples.size()) {
      const std::string_view ahead = examples[i + kAhead];
      __builtin_prefetch(ahead.data());
      __builtin_prefetch(ahead.data() + ahead.size());
      __builtin_prefetch(table + kAhead * keys.size(), /*for_writing=*/1);
    }
    if (!frame.Find(examples[i], table) && !FindFeatures(examples[i], keys, {table, keys.size()}))
      return i;
  }
  return examples.size();
}

std::vector<std::string_view> ListFeatures(std::string_view example) {
  std::vector<std::string_view> keys;
  const auto read_entry = [&](std::string_view entry) {
    return ForEachFirstField(entry, [&](std::string_view key) {
      keys.push_back(key);
      return true;
    });
  };
  ForEachFirstField(example,
                    [&](std::string_view map) { return ForEachFirstField(map, read_entry); });
  return keys;
}

bool HasFeatureList(std::string_view example, std::string_view key) {
  bool is_found = false;
  const auto read_entry = [&](std::string_view entry) {
    return ForEachFirstField(entry, [&](std::string_view own) {
      is_found = is_found || own == key;
      return true;
    });
  };
  ForEachField(example, [&](uint64_t number, WireType type, std::string_view lists) {
    return number != 2 || type != kDelimited || ForEachFirstField(lists, read_entry);
  });
  return is_found;
}

bool FindFeatureLists(std::string_view example, std::span<const std::string> keys,
                      std::span<std::optional<std::vector<EncodedFeature>>> lists) {
  const auto read_entry = [&](std::string_view entry) {
    std::string_view key;
    std::string_view list;
    const bool valid =
        ForEachField(entry, [&](uint64_t number, WireType type, std::string_view bytes) {
          if (number <= 2) (number == 1 ? key : list) = bytes;
          return type == kDelimited || number > 2;
        });
    const auto wanted = std::ranges::find(keys, key);
    if (!valid || wanted == keys.end()) return valid;
    std::vector<EncodedFeature>& steps = lists[wanted - keys.begin()].emplace();
    return ForEachFirstField(
        list, [&](std::string_view step) { return ReadFeature(step, steps.emplace_back()); });
  };
  return ForEachField(example, [&](uint64_t number, WireType type, std::string_view map) {
    return number != 2 || (type == kDelimited && ForEachFirstField(map, read_entry));
  });
}

void DecodeFeature(const EncodedFeature& feature, char* out) {
  if (feature.is_bare) {
    DecodePacked(feature.kind, feature.list, out);
    return;
  }
  ForEachField(feature.list, [&](uint64_t number, WireType /*type*/, std::string_view bytes) {
    if (number == 1) out = DecodePacked(feature.kind, bytes, out);
    return true;
  });
}

}  // namespace feedline
