#include "core/formats/records/array.h"

#include <algorithm>
#include <vector>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "core/base/arithmetic.h"
#include "core/base/endian.h"
#include "core/tensor/copy.h"

namespace feedline {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";
constexpr int64_t kNpyFixedBytes = 12;
// Far above any header of a plain array.
constexpr int64_t kMaxHeaderBytes = 1 << 16;

StatusOr<std::unique_ptr<Content>> OpenContent(File file, Allocator& allocator) {
  FL_ASSIGN_OR_RETURN(const Compression compression, DetectCompression(file));
  return Content::Open(std::move(file), compression, allocator);
}

StatusOr<std::string> ReadPrefix(Content& content, int64_t size) {
  FL_ASSIGN_OR_RETURN(const Extent extent, content.Fetch(0, size));
  if (extent.end < size) {
    return DataLoss("{}: the file ends inside its header. Copy it again", extent.Place(extent.end));
  }
  std::string prefix(size, '\0');
  FL_RETURN_IF_ERROR(extent.Copy(0, size, prefix.data()));
  return prefix;
}

// In a .npy header, the text that follows `'key':`.
std::string_view After(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  const size_t value =
      colon == std::string_view::npos ? colon : header.find_first_not_of(' ', colon + 1);
  return value == std::string_view::npos ? "" : header.substr(value);
}

// The text between the first character and the next `closing`.
std::string Enclosed(std::string_view text, char closing) {
  return text.empty() ? "" : std::string(text.substr(1, text.find(closing, 1) - 1));
}

StatusOr<ArrayHeader> ParseNpyDictionary(std::string_view text) {
  static constexpr std::pair<std::string_view, DType> kCodes[] = {
      {"b1", DType::kBool},    {"i1", DType::kInt8},    {"i2", DType::kInt16},
      {"i4", DType::kInt32},   {"i8", DType::kInt64},   {"u1", DType::kUInt8},
      {"u2", DType::kUInt16},  {"u4", DType::kUInt32},  {"u8", DType::kUInt64},
      {"f2", DType::kFloat16}, {"f4", DType::kFloat32}, {"f8", DType::kFloat64}};
  const std::string_view quoted = After(text, "descr");
  const std::string descr = quoted.starts_with('[')
                                ? "a record type"
                                : Enclosed(quoted, quoted.starts_with('"') ? '"' : '\'');
  const auto* code = std::find_if(std::begin(kCodes), std::end(kCodes), [&](const auto& known) {
    return descr.size() == 3 && descr.ends_with(known.first);
  });
  if (code == std::end(kCodes)) {
    return BadData("the array's dtype ({}) is not supported. Save bools, integers or floats",
                   descr);
  }
  ArrayHeader header = {.dtype = code->second, .big_endian = descr[0] == '>'};
  const std::string sizes = Enclosed(After(text, "shape"), ')');
  for (const auto size : absl::StrSplit(sizes, absl::ByAnyChar(", L"), absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(size, &header.shape.emplace_back())) {
      return DataLoss("the header's shape ({}) can't be read. Copy the file again", sizes);
    }
  }
  header.is_fortran = After(text, "fortran_order").starts_with("True") && header.shape.size() > 1;
  return header;
}

// Where the header's dictionary begins and ends. Absent unless `fixed`, which is the first
// kNpyFixedBytes of a file, are those of a .npy file.
std::optional<std::pair<int64_t, int64_t>> FindNpyDictionary(std::string_view fixed) {
  const int version = static_cast<uint8_t>(fixed[kNpyMagic.size()]);
  const int64_t start = version == 1 ? 10 : 12;
  const int64_t length =
      version == 1 ? LoadLittleEndian<uint16_t>(&fixed[8]) : LoadLittleEndian<uint32_t>(&fixed[8]);
  if (!fixed.starts_with(kNpyMagic) || version < 1 || version > 3 || length > kMaxHeaderBytes)
    return std::nullopt;
  return std::pair(start, start + length);
}

StatusOr<ArrayHeader> ReadNpyHeader(Content& content, const std::string& path) {
  FL_ASSIGN_OR_RETURN(const std::string fixed, ReadPrefix(content, kNpyFixedBytes));
  const auto dictionary = FindNpyDictionary(fixed);
  if (!dictionary)
    return DataLoss("{}, byte 0: this is not the header of a .npy file of version 1, 2 or 3", path);
  const auto [start, end] = *dictionary;
  FL_ASSIGN_OR_RETURN(const std::string whole, ReadPrefix(content, end));
  StatusOr<ArrayHeader> header = ParseNpyDictionary(std::string_view(whole).substr(start));
  if (!header.ok()) return At(path, header.status());
  header->data_offset = end;
  return header;
}

StatusOr<ArrayHeader> ReadIdxHeader(Content& content, const std::string& magic,
                                    const std::string& path) {
  static constexpr std::pair<char, DType> kCodes[] = {
      {0x08, DType::kUInt8}, {0x09, DType::kInt8},    {0x0B, DType::kInt16},
      {0x0C, DType::kInt32}, {0x0D, DType::kFloat32}, {0x0E, DType::kFloat64}};
  const auto* code = std::find_if(std::begin(kCodes), std::end(kCodes),
                                  [&](const auto& known) { return known.first == magic[2]; });
  if (magic[0] != 0 || magic[1] != 0 || code == std::end(kCodes)) {
    return BadData(
        "{}, byte 0: this is neither a .npy nor an IDX file{}", path,
        magic.starts_with("PK") ? ". If it is an archive, give it a name that ends in .npz" : "");
  }
  ArrayHeader header = {.dtype = code->second,
                        .big_endian = true,
                        .data_offset = 4 + 4 * int64_t{static_cast<uint8_t>(magic[3])}};
  FL_ASSIGN_OR_RETURN(const std::string whole, ReadPrefix(content, header.data_offset));
  for (int64_t offset = 4; offset < header.data_offset; offset += 4) {
    header.shape.push_back(__builtin_bswap32(LoadLittleEndian<uint32_t>(&whole[offset])));
  }
  return header;
}

StatusOr<ArrayHeader> ReadHeader(Content& content, const std::string& path) {
  FL_ASSIGN_OR_RETURN(const std::string magic, ReadPrefix(content, 4));
  FL_ASSIGN_OR_RETURN(ArrayHeader header, kNpyMagic.starts_with(magic)
                                              ? ReadNpyHeader(content, path)
                                              : ReadIdxHeader(content, magic, path));
  FL_RETURN_IF_ERROR(At(path, CheckedShape(header.shape).status()));
  if (header.shape.empty()) return BadData("{}: the array is a scalar, so it has no rows", path);
  return header;
}

// Shows an array in Fortran order as if its rows lay one after another.
class RowMajorContent final : public Content {
 public:
  static StatusOr<std::unique_ptr<Content>> Create(Content& stored, const File& file,
                                                   const ArrayHeader& header) {
    const int64_t size = SaturatingAdd(
        header.data_offset, SaturatingMultiply(NumValues(header.shape), SizeOf(header.dtype)));
    FL_ASSIGN_OR_RETURN(Extent whole, stored.Fetch(0, SaturatingAdd(size, 1)));
    if (whole.end != size) {
      return DataLoss("{}: its size is not the {} bytes that its header declares. Copy it again",
                      file.path, size);
    }
    auto content = std::make_unique<RowMajorContent>();
    content->extent_ = {.path = whole.path, .end = size};
    content->extent_.mapping = FileView::Unmapped(file, std::bind_front(ReadRow, whole, header));
    return content;
  }

  StatusOr<Extent> Fetch(int64_t /*offset*/, int64_t /*count*/) override { return extent_; }
  bool is_in_place() const override { return true; }

 private:
  // The range must be one whole row.
  static StatusOr<int64_t> ReadRow(const Extent& whole, const ArrayHeader& header, int64_t offset,
                                   int64_t count, char* out) {
    const int64_t width = SizeOf(header.dtype);
    const int64_t first = header.data_offset + (offset - header.data_offset) / count * width;
    std::string stored(count, '\0');
    for (int64_t at = 0; at < count; at += width)
      FL_RETURN_IF_ERROR(whole.Copy(first + at * header.shape[0], width, &stored[at]));
    const Shape sizes = WithoutFirst(header.shape);
    Shape steps = {1};
    for (size_t axis = 1; axis < sizes.size(); ++axis)
      steps.push_back(steps.back() * sizes[axis - 1]);
    CopyBox(sizes, width, stored.data(), steps, out, StepsOf(sizes));
    return count;
  }

  Extent extent_;
};

class ArrayReader final : public RecordReader {
 public:
  ArrayReader(std::unique_ptr<Content> content, const ArrayHeader& header)
      : content_(std::move(content)),
        rows_(header.shape[0]),
        row_bytes_(NumValues(WithoutFirst(header.shape)) * SizeOf(header.dtype)),
        offset_(header.data_offset) {}

  StatusOr<RecordRun> ReadRun() override {
    // Looking past the last row also verifies a gzip file's checksum.
    FL_ASSIGN_OR_RETURN(Extent extent, content_->Fetch(offset_, row_ < rows_ ? row_bytes_ : 1));
    const int64_t present = extent.end - offset_;
    if (row_ == rows_ && present > 0) {
      return DataLoss(
          "{}: the file goes on after the {} rows that its header declares. Save one array to a "
          "file",
          extent.Place(offset_), rows_);
    }
    if (row_ < rows_ && present < row_bytes_) {
      return DataLoss(
          "{}: the file ends in row {} of the {} that its header declares. Copy it again",
          extent.Place(offset_), row_, rows_);
    }
    int64_t count = std::min(rows_ - row_, RecordRun::kMaxRecords);
    if (row_bytes_ > 0) count = std::min(count, present / row_bytes_);
    row_ += count;
    const int64_t first = std::exchange(offset_, offset_ + count * row_bytes_);
    return RecordRun(std::move(extent), {}, first, row_bytes_, count);
  }

 private:
  std::unique_ptr<Content> content_;
  const int64_t rows_;
  const int64_t row_bytes_;
  int64_t row_ = 0;
  int64_t offset_;
};

}  // namespace

StatusOr<ArrayHeader> ParseNpy(std::string_view bytes) {
  const int64_t size = std::ssize(bytes);
  const auto dictionary = size >= kNpyFixedBytes ? FindNpyDictionary(bytes) : std::nullopt;
  if (!dictionary && bytes.starts_with("PK"))
    return BadSpec(
        "the bytes are a zip archive, such as an .npz file. Save each array with np.save");
  if (!dictionary) return BadData("the {} bytes are not a .npy file of version 1, 2 or 3", size);
  const auto [start, end] = *dictionary;
  if (end > size) return BadData("the .npy file is damaged: it ends inside its header");
  FL_ASSIGN_OR_RETURN(ArrayHeader header, ParseNpyDictionary(bytes.substr(start, end - start)));
  if (const Status status = CheckedShape(header.shape).status(); !status.ok())
    return BadData("the .npy file is damaged: {}", MessageOf(status));
  header.data_offset = end;
  const int64_t declared = SaturatingMultiply(NumValues(header.shape), SizeOf(header.dtype));
  if (declared == size - end) return header;
  return BadData("the .npy file is damaged: it has {} bytes of values, but {} {} takes {}",
                 size - end, NameOf(header.dtype), ToString(header.shape), declared);
}

StatusOr<ArrayHeader> ReadArrayHeader(File file) {
  const std::string path = file.path;
  FL_ASSIGN_OR_RETURN(const auto content, OpenContent(std::move(file), Heap()));
  return ReadHeader(*content, path);
}

StatusOr<std::unique_ptr<RecordReader>> ReadArray(File file, const ArrayHeader& header,
                                                  Allocator& allocator) {
  const std::string path = file.path;
  if (header.is_fortran) file.is_for_random_access = false;
  const File described = file.Duplicate(/*with_descriptor=*/false);
  FL_ASSIGN_OR_RETURN(auto content, OpenContent(std::move(file), allocator));
  FL_ASSIGN_OR_RETURN(const ArrayHeader found, ReadHeader(*content, path));
  if (found != header) {
    return DataLoss("{}: the array's type or shape changed after the stream opened", path);
  }
  if (header.is_fortran) {
    FL_ASSIGN_OR_RETURN(content, RowMajorContent::Create(*content, described, header));
  }
  return std::make_unique<ArrayReader>(std::move(content), header);
}

}  // namespace feedline
