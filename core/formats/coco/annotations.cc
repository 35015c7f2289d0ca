#include "core/formats/coco/annotations.h"

#include <algorithm>

#include <absl/container/flat_hash_map.h>

#include "core/base/hash.h"
#include "core/base/utf8.h"
#include "core/formats/coco/annotation_fields.h"
#include "core/formats/coco/json_lists.h"
#include "core/formats/text/converted_content.h"
#include "core/formats/text/json_parser.h"
#include "core/tensor/text_arena.h"

namespace feedline {
namespace {

using JsonValue = simdjson::dom::element;

// What an image or a category takes beside its text, with the spare room of its containers.
constexpr int64_t kBytesPerListing = 320;
constexpr int64_t kLeastListingCharge = 64 << 10;

std::string TextOfId(const CocoId& id) {
  const auto* const text = std::get_if<std::string>(&id);
  return text != nullptr ? fmt::format("\"{}\"", Printable(*text, 100))
                         : std::to_string(std::get<int64_t>(id));
}

std::optional<int64_t> WholeNumberAt(JsonValue object, std::string_view key) {
  JsonValue value;
  return object[key].get(value) == simdjson::SUCCESS ? WholeNumberIn(value) : std::nullopt;
}

class CocoFileReader {
 public:
  explicit CocoFileReader(Allocator& memory)
      : memory_(memory), parser_({}, memory), arena_(memory) {}

  Status Add(std::string_view list, std::string_view item, int64_t offset) {
    if (list != "annotations" && list != "images" && list != "categories") return OkStatus();
    file_.hash = Hash(item, file_.hash);
    const StatusOr<JsonValue> value = parser_.Parse(item);
    Status status = value.status();
    if (IsDamage(status)) {
      status = DataLoss("`{}` has an item that is not a JSON object in UTF-8: {}", list,
                        Printable(item, 60));
    } else if (status.ok()) {
      status = list == "annotations" ? AddAnnotation(*value, offset)
               : list == "images"    ? AddImage(*value)
                                     : AddCategory(*value);
    }
    return status.ok() ? status : At(fmt::format("byte {}", offset), status);
  }

  StatusOr<CocoFile> Finish() {
    std::vector<CocoImage>& images = file_.images;
    const auto is_listed = [](const CocoImage& image) { return !image.file_name.empty(); };
    const auto unlisted = std::partition(images.begin(), images.end(), is_listed);
    if (unlisted == images.begin())
      return BadSpec("it has no list of `images`, so it is not a file of COCO annotations");
    FL_RETURN_IF_ERROR(CheckIds(unlisted - images.begin()));
    // A subset is often made by shortening only the list of images.
    images.erase(unlisted, images.end());
    std::sort(images.begin(), images.end(),
              [](const CocoImage& a, const CocoImage& b) { return a.id < b.id; });
    file_.memory.push_back(arena_.text());
    return std::move(file_);
  }

 private:
  // The first `listed` images are those of the file's list. Only annotations name the others.
  Status CheckIds(size_t listed) const {
    const std::vector<CocoImage>& images = file_.images;
    bool has_any = listed == images.size();
    for (size_t i = 0; i < images.size(); ++i) {
      has_any = has_any || (i < listed && images[i].last_annotation != nullptr);
      if (images[i].id.index() == images[0].id.index()) continue;
      return BadSpec(
          "it has both the image ids {} and {}. Make all of them numbers, or all strings",
          TextOfId(images[0].id), TextOfId(images[i].id));
    }
    if (has_any) return OkStatus();
    return BadSpec("no annotation belongs to any of its `images`. One has the `image_id` {}",
                   TextOfId(images[listed].id));
  }

  Status AddImage(JsonValue fields) {
    FL_ASSIGN_OR_RETURN(CocoImage* const image, FindImage(fields, "id"));
    if (!image->file_name.empty()) {
      return BadSpec("two images have the id {}, so their annotations can't be told apart",
                     TextOfId(image->id));
    }
    FL_ASSIGN_OR_RETURN(image->file_name, FileNameOf(fields));
    image->height = WholeNumberAt(fields, "height").value_or(0);
    image->width = WholeNumberAt(fields, "width").value_or(0);
    return Charge(std::ssize(image->file_name));
  }

  StatusOr<std::string> FileNameOf(JsonValue fields) const {
    FL_ASSIGN_OR_RETURN(std::string_view name, TextAt(fields, "file_name"));
    if (name.empty()) {
      // LVIS has only this address, which ends in a folder and a name.
      FL_ASSIGN_OR_RETURN(name, TextAt(fields, "coco_url"));
      const std::string_view folder = name.substr(0, name.rfind('/'));
      name.remove_prefix(folder.rfind('/') + 1);
    }
    if (name.empty() || name.find('\0') != std::string_view::npos)
      return BadSpec("the image has no `file_name`");
    std::string path(name);
    // As tools on Windows write it.
    std::replace(path.begin(), path.end(), '\\', '/');
    return path;
  }

  Status AddCategory(JsonValue fields) {
    FL_ASSIGN_OR_RETURN(const int64_t id, FindCategory(fields, "id"));
    FL_ASSIGN_OR_RETURN(const std::string_view name, TextAt(fields, "name"));
    CocoFile::Category& category = file_.categories[id];
    if (std::exchange(category.is_listed, true) && category.name != name) {
      return BadSpec(R"(the categories "{}" and "{}" both have the id {})",
                     Printable(category.name, 100), Printable(name, 100), id);
    }
    category.name = name;
    return Charge(std::ssize(name));
  }

  Status AddAnnotation(JsonValue fields, int64_t offset) {
    if (fields["segments_info"].error() == simdjson::SUCCESS) {
      return BadSpec(
          "these annotations are panoptic, and their masks lie in PNG files. Use a file of "
          "instances, or read the PNG files with decode_image");
    }
    FL_ASSIGN_OR_RETURN(CocoImage* const image, FindImage(fields, "image_id"));
    reader_.Read(simdjson::dom::object(fields));
    CocoAnnotation& annotation = reader_.annotation;
    annotation.offset = offset;
    annotation.previous = image->last_annotation;
    annotation.has_caption = fields["caption"].is_string();
    annotation.is_object =
        !annotation.has_caption || fields["category_id"].error() == simdjson::SUCCESS;
    if (annotation.is_object) {
      FL_ASSIGN_OR_RETURN(annotation.category, FindCategory(fields, "category_id"));
      file_.categories[annotation.category].is_used = true;
    }
    const StatusOr<std::string_view> caption = TextAt(fields, "caption");
    if (!caption.ok() || (annotation.has_caption && !reader_.fault.empty())) {
      annotation.fault = CocoAnnotation::Fault::kElsewhere;
      if (!caption.ok()) reader_.fault = MessageOf(caption.status());
    }
    file_.has_objects |= annotation.is_object;
    file_.has_captions |= annotation.has_caption;
    file_.has_segmentations |=
        !reader_.segmentation.empty() || annotation.fault == CocoAnnotation::Fault::kInSegmentation;
    file_.keypoints = std::max(file_.keypoints, std::ssize(reader_.keypoints) / 3);
    FL_ASSIGN_OR_RETURN(image->last_annotation,
                        Keep(reader_.fault.empty() ? *caption : reader_.fault));
    return OkStatus();
  }

  // Copies what `reader_` holds into the arena.
  StatusOr<const CocoAnnotation*> Keep(std::string_view text) {
    CocoAnnotation& annotation = reader_.annotation;
    annotation.keypoint_values = reader_.keypoints.size();
    annotation.segmentation_bytes = reader_.segmentation.size();
    annotation.text_bytes = text.size();
    constexpr int64_t kAlignment = alignof(CocoAnnotation);
    const auto bytes =
        static_cast<int64_t>(sizeof annotation + reader_.keypoints.size() * sizeof(float) +
                             reader_.segmentation.size() + text.size());
    FL_ASSIGN_OR_RETURN(char* const place,
                        arena_.Reserve(DivideRoundingUp(bytes, kAlignment) * kAlignment));
    auto* const kept = new (place) CocoAnnotation(annotation);
    auto* next = reinterpret_cast<char*>(std::copy(
        reader_.keypoints.begin(), reader_.keypoints.end(), reinterpret_cast<float*>(kept + 1)));
    next = std::copy(reader_.segmentation.begin(), reader_.segmentation.end(), next);
    std::copy(text.begin(), text.end(), next);
    return kept;
  }

  // The image whose id is in the field `key`. It is added if it is new, since annotations may come
  // first. The result lasts until the next call.
  StatusOr<CocoImage*> FindImage(JsonValue fields, std::string_view key) {
    CocoId id;
    int64_t text_bytes = 0;
    if (const std::optional<int64_t> number = WholeNumberAt(fields, key)) {
      id = *number;
    } else {
      FL_ASSIGN_OR_RETURN(const std::string_view text, TextAt(fields, key));
      if (text.empty()) return BadSpec("`{}` is missing, or is no whole number or string", key);
      id = std::string(text);
      text_bytes = std::ssize(text);
    }
    const auto [entry, is_new] = places_.try_emplace(id, file_.images.size());
    if (is_new) {
      FL_RETURN_IF_ERROR(Charge(kBytesPerListing + 2 * text_bytes));
      file_.images.push_back({.id = std::move(id)});
    }
    return &file_.images[entry->second];
  }

  // Likewise, but returns the category's id.
  StatusOr<int64_t> FindCategory(JsonValue fields, std::string_view key) {
    const std::optional<int64_t> id = WholeNumberAt(fields, key);
    if (!id) return BadSpec("`{}` is missing, or is no whole number", key);
    if (file_.categories.try_emplace(*id).second) FL_RETURN_IF_ERROR(Charge(kBytesPerListing));
    return *id;
  }

  // Empty unless the field is a string.
  StatusOr<std::string_view> TextAt(JsonValue fields, std::string_view key) const {
    JsonValue value;
    std::string_view text;
    if (fields[key].get(value) != simdjson::SUCCESS || value.get(text) != simdjson::SUCCESS)
      return std::string_view();
    const std::optional<std::string> odd = parser_.OddText(value);
    if (!odd) return text;
    if (!odd->starts_with('"')) return std::string_view();
    return BadSpec("`{}` is {}, which is not valid Unicode. Save the file as UTF-8", key,
                   Printable(*odd, 100));
  }

  Status Charge(int64_t bytes) {
    if (bytes > spare_bytes_) {
      spare_bytes_ = std::max(bytes, kLeastListingCharge);
      FL_ASSIGN_OR_RETURN(file_.memory.emplace_back(), memory_.Reserve(spare_bytes_));
    }
    spare_bytes_ -= bytes;
    return OkStatus();
  }

  Allocator& memory_;
  JsonParser parser_;
  TextArena arena_;
  AnnotationReader reader_;
  CocoFile file_;
  // Each image's index in file_.images.
  absl::flat_hash_map<CocoId, size_t> places_;
  // Charged, and not yet used.
  int64_t spare_bytes_ = 0;
};

StatusOr<std::unique_ptr<Content>> OpenAsUtf8(const File& file, Allocator& memory) {
  FL_ASSIGN_OR_RETURN(const Compression compression, DetectCompression(file));
  // Without a descriptor the file is not mapped, so its pages never add to the daemon's size.
  FL_ASSIGN_OR_RETURN(
      auto content, Content::Open(file.Duplicate(/*with_descriptor=*/false), compression, memory));
  constexpr int64_t kMarkBytes = 4;
  FL_ASSIGN_OR_RETURN(const Extent extent, content->Fetch(0, kMarkBytes));
  std::string start(std::min(extent.end, kMarkBytes), '\0');
  if (!start.empty()) FL_RETURN_IF_ERROR(extent.Copy(0, std::ssize(start), start.data()));
  if (start.starts_with("PK")) {
    return BadSpec(
        "it is a zip archive. Give the path of a file in it, as in a.zip/annotations/train.json");
  }
  const std::optional<MarkedEncoding> wide = FindWideEncoding(start);
  if (!wide) return content;
  FL_ASSIGN_OR_RETURN(auto converter, ConvertFrom(wide->name, /*is_marked=*/true));
  return ConvertContent(std::move(content), std::ssize(wide->mark), std::move(converter), memory);
}

}  // namespace

StatusOr<CocoFile> ReadCocoFile(const File& file, Allocator& memory) {
  FL_ASSIGN_OR_RETURN(const auto content, OpenAsUtf8(file, memory));
  CocoFileReader reader(memory);
  FL_RETURN_IF_ERROR(ForEachListItem(
      *content, memory, [&](std::string_view list, std::string_view item, int64_t offset) {
        return reader.Add(list, item, offset);
      }));
  return reader.Finish();
}

}  // namespace feedline
