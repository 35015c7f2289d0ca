// For protobuf messages that are written by hand, so that large fields are not copied.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include <google/protobuf/io/coded_stream.h>

namespace feedline {

// What comes before the contents of a field of bytes, a string or a message.
inline std::string BytesFieldPrefix(int number, uint64_t size) {
  using google::protobuf::io::CodedOutputStream;
  constexpr int kLengthDelimited = 2;
  std::array<uint8_t, 16> bytes;
  uint8_t* end = CodedOutputStream::WriteTagToArray(number << 3 | kLengthDelimited, bytes.data());
  end = CodedOutputStream::WriteVarint64ToArray(size, end);
  return {bytes.data(), end};
}

}  // namespace feedline
