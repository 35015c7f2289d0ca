// The images of a file of COCO annotations, each with its objects.
#include <algorithm>

#include "core/base/waiting.h"
#include "core/io/glob.h"
#include "core/io/whole_files.h"
#include "core/ops/files/file_source.h"
#include "core/ops/framework/counted_random_access.h"
#include "core/ops/framework/counting_iterator.h"
#include "core/ops/sources/coco_files.h"
#include "core/ops/sources/coco_labels.h"

namespace feedline {
namespace {

// One key of the element.
struct CocoField {
  LeafSpec leaf;
  // Null for `bytes` and `path`, which come from the manifest.
  std::function<StatusOr<Column>(CocoExamples, Allocator&)> make;
};
using CocoFields = std::map<std::string, CocoField>;

// Which of a file's images and annotations a source gives.
struct CocoSelection {
  CocoExample ExampleOf(const CocoImage& image) const {
    CocoExample example = {.image = &image};
    for (const auto* own = image.last_annotation; own != nullptr; own = own->previous) {
      if (own->is_object) {
        const auto label = labels.find(own->category);
        if (label == labels.end() || (skips_crowds && own->is_crowd)) continue;
        example.objects.push_back({own, label->second});
      }
      if (own->has_caption) example.captions.push_back(own);
    }
    std::reverse(example.objects.begin(), example.objects.end());
    std::reverse(example.captions.begin(), example.captions.end());
    return example;
  }

  std::string path;
  std::shared_ptr<const LoadedCocoFile> file;
  CocoLabelMap labels;
  bool skips_crowds = false;
  // One for each file of the manifest.
  std::vector<const CocoImage*> images;
};

// A row's index is its image's number among those of all lanes.
class CocoNode final : public SourceNode {
 public:
  CocoNode(const OpContext& context, CocoSelection selection, CocoFields fields)
      : SourceNode(context.Header(Infer(context, fields))),
        roots_(context.roots),
        own_(context.own_files),
        manifest_(context.dependencies.manifest),
        selection_(std::move(selection)),
        fields_(std::move(fields)) {}

  std::unique_ptr<Iterator> Open(const Permit& /*permit*/, uint64_t /*pass*/) const override {
    return std::make_unique<CountingIterator>(signature().cardinality, nullptr, own_.index,
                                              own_.count);
  }

  RowAccess FindAccess() const override {
    return {.open_random_access =
                [this](OrderContext& /*context*/) {
                  return std::make_unique<CountedRandomAccess>(signature().cardinality, nullptr,
                                                               own_.index, own_.count);
                },
            .identify = {.of = [](RowsView row) { return ExampleId{row[0].index}; },
                         .manifest = manifest_,
                         .has_whole_files = true}};
  }

  Projection Project(const std::vector<bool>& wanted_leaves) const override {
    bool is_costly = false;
    for (size_t leaf = 0; const auto& [key, field] : fields_) {
      const bool is_large = key == "bytes" || field.leaf.hints.role == Role::kMask;
      is_costly = (wanted_leaves[leaf++] && is_large) || is_costly;
    }
    const auto evaluate = [this, wanted_leaves](RowsView rows, RankSlice /*slice*/,
                                                Evaluation& evaluation) {
      StatusOr<Columns> columns = Remember(FrameKey(&fields_, rows.size()), [&] {
        return MakeColumns(rows, wanted_leaves, evaluation.memory());
      });
      return columns.ok() ? columns : AddNodeName(columns.status());
    };
    return {evaluate, is_costly};
  }

  void FindOrigins(RowsView row, std::optional<int64_t> /*item*/, Trace& trace) const override {
    const std::string& path = manifest_->files[row[0].index].path;
    trace.origins.push_back({this, path, 0, path});
  }

 private:
  static Signature Infer(const OpContext& context, const CocoFields& fields) {
    ElementSpec element = {{Structure::Kind::kDict, std::vector<Structure>(fields.size())}};
    for (const auto& [key, field] : fields) {
      element.structure.keys.push_back(key);
      element.leaves.push_back(field.leaf);
    }
    const Partition own = context.own_files;
    return {element,
            DivideRoundingUp(std::ssize(context.dependencies.files) - own.index, own.count)};
  }

  StatusOr<Columns> Compute(RowsView rows, RankSlice /*slice*/,
                            Evaluation& evaluation) const override {
    return MakeColumns(rows, std::vector<bool>(fields_.size(), true), evaluation.memory());
  }

  StatusOr<Columns> MakeColumns(RowsView rows, const std::vector<bool>& wanted_leaves,
                                Allocator& memory) const {
    FL_RETURN_IF_ERROR(selection_.file->budget->CheckNotChosenToFail());
    FL_ASSIGN_OR_RETURN(Column paths,
                        Column::Allocate(DType::kString, Layout(rows.size(), {}), memory));
    std::vector<int64_t> numbers;
    std::vector<CocoExample> examples;
    for (int64_t i = 0; i < rows.size(); ++i) {
      const int64_t number = numbers.emplace_back(rows[i].index);
      paths.data<std::string_view>()[i] = manifest_->files[number].path;
      examples.push_back(selection_.ExampleOf(*selection_.images[number]));
    }
    paths.KeepAlive(manifest_);

    // `bytes` sorts before the masks, so they are not drawn twice if reading has to wait.
    Columns columns;
    for (const auto& [key, field] : fields_) {
      const bool is_wanted = wanted_leaves[columns.size()];
      Column& column = columns.emplace_back();
      if (!is_wanted) continue;
      if (key == "path") {
        column = paths;
      } else if (key == "bytes") {
        FL_ASSIGN_OR_RETURN(column,
                            ReadWholeFiles(*roots_, paths, memory, manifest_.get(), numbers));
      } else {
        StatusOr<Column> made = field.make(examples, memory);
        if (!made.ok()) return At(selection_.path, made.status());
        column = *std::move(made);
        column.KeepAlive(selection_.file);
      }
    }
    return columns;
  }

  const std::shared_ptr<const DataRoots> roots_;
  const Partition own_;
  const std::shared_ptr<const Manifest> manifest_;
  const CocoSelection selection_;
  const CocoFields fields_;
};

LeafSpec CocoLeaf(DType dtype, Shape shape, Role role = Role::kNone) {
  LeafSpec leaf = LeafSpec::Dense(dtype, PartialShape(std::move(shape)));
  leaf.hints.role = role;
  return leaf;
}

// A field with the scalar `read(image)` for each image.
template <typename T>
CocoField PerImage(DType dtype, T (*read)(const CocoImage&)) {
  return {CocoLeaf(dtype, {}), [=](CocoExamples examples, Allocator& memory) -> StatusOr<Column> {
            FL_ASSIGN_OR_RETURN(const Column column,
                                Column::Allocate(dtype, Layout(std::ssize(examples), {}), memory));
            for (T* out = column.data<T>(); const CocoExample& example : examples)
              *out++ = read(*example.image);
            return column;
          }};
}

CocoFields FieldsOfImages(const CocoFile& file) {
  CocoFields fields = {{"bytes", {CocoLeaf(DType::kString, {})}},
                       {"path", {CocoLeaf(DType::kString, {})}}};
  if (std::holds_alternative<int64_t>(file.images[0].id)) {
    fields["image_id"] = PerImage<int64_t>(
        DType::kInt64, [](const CocoImage& image) { return std::get<int64_t>(image.id); });
  } else {
    fields["image_id"] = PerImage<std::string_view>(DType::kString, [](const CocoImage& image) {
      return std::string_view(std::get<std::string>(image.id));
    });
  }
  const auto has_size = [](const CocoImage& image) { return image.height > 0 && image.width > 0; };
  if (std::all_of(file.images.begin(), file.images.end(), has_size)) {
    fields["height"] =
        PerImage<int64_t>(DType::kInt64, [](const CocoImage& image) { return image.height; });
    fields["width"] =
        PerImage<int64_t>(DType::kInt64, [](const CocoImage& image) { return image.width; });
  }
  return fields;
}

StatusOr<CocoFields> ChooseCocoFields(const v1::Coco& spec, const CocoFile& file,
                                      const CocoLabelMap& labels) {
  constexpr int64_t kAny = kUnknownSize;
  CocoFields fields = FieldsOfImages(file);
  if (file.has_captions) fields["captions"] = {CocoLeaf(DType::kString, {kAny}), CocoCaptions};
  if (file.has_objects || !file.has_captions) {
    fields["area"] = {CocoLeaf(DType::kFloat32, {kAny}, Role::kLabels), CocoAreas};
    fields["boxes"] = {CocoLeaf(DType::kFloat32, {kAny, 4}, Role::kBoxes), CocoBoxes};
    fields["iscrowd"] = {CocoLeaf(DType::kInt64, {kAny}, Role::kLabels), CocoCrowds};
    fields["labels"] = {CocoLeaf(DType::kInt64, {kAny}, Role::kLabels), CocoLabels};
  }
  if (file.has_segmentations)
    fields["masks"] = {CocoLeaf(DType::kUInt8, {kAny, kAny, kAny}, Role::kMask), CocoMasks};
  if (const int64_t points = file.keypoints; points > 0) {
    fields["keypoints"] = {CocoLeaf(DType::kFloat32, {kAny, points, 3}, Role::kKeypoints),
                           [points](CocoExamples examples, Allocator& memory) {
                             return CocoKeypoints(examples, points, memory);
                           }};
  }
  if (!spec.semantic_mask()) {
    if (spec.background() == 0 && !spec.has_overlap()) return fields;
    return BadSpec("background and overlap are for the semantic mask. Set semantic_mask too");
  }
  if (!file.has_segmentations)
    return BadSpec("semantic_mask is set, but no annotation has a `segmentation`");
  FL_ASSIGN_OR_RETURN(const SemanticValues values, ChooseSemanticValues(spec, file, labels));
  fields["semantic_mask"] = {CocoLeaf(values.dtype, {kAny, kAny}, Role::kMask),
                             [values](CocoExamples examples, Allocator& memory) {
                               return CocoSemanticMasks(examples, values, memory);
                             }};
  return fields;
}

// If a key is asked for that there is not, all stay, so that the error can list them.
void DropUnreadFields(const Demand& demand, CocoFields& fields) {
  const std::set<std::string> read = demand.fields.value_or(std::set<std::string>());
  const auto is_known = [&](const std::string& key) { return fields.contains(key); };
  if (read.empty() || !std::all_of(read.begin(), read.end(), is_known)) return;
  std::erase_if(fields, [&](const auto& field) { return !read.contains(field.first); });
}

Manifest ListCocoImages(std::string folder, const std::vector<const CocoImage*>& images,
                        const DataRoots& roots) {
  if (!folder.ends_with('/')) folder += '/';
  Manifest manifest;
  manifest.files.reserve(images.size());
  for (const CocoImage* image : images) {
    const std::string start = image->file_name.starts_with('/') ? "" : folder;
    manifest.files.push_back({.path = start + image->file_name, .folder_bytes = start.size()});
  }
  manifest.InspectLocalFiles(roots);
  return manifest;
}

StatusOr<NodePtr> BuildCoco(const v1::Coco& spec, OpContext& context) {
  if (spec.images().empty()) return BadSpec("images is empty; name a folder, or \".\"");
  if (spec.annotations().empty()) return BadSpec("annotations is empty; name a JSON file");
  CocoSelection selection = {.path = UnescapePath(spec.annotations()),
                             .skips_crowds = spec.skips_crowds()};
  FL_ASSIGN_OR_RETURN(selection.file, LoadCocoFile(selection.path, context));
  const CocoFile& file = selection.file->content;
  FL_ASSIGN_OR_RETURN(selection.labels, ChooseCocoLabels(spec, file));
  FL_ASSIGN_OR_RETURN(CocoFields fields, ChooseCocoFields(spec, file, selection.labels));
  DropUnreadFields(context.demand, fields);
  for (const CocoImage& image : file.images) {
    if (spec.skips_empty()) {
      const CocoExample example = selection.ExampleOf(image);
      if (example.objects.empty() && example.captions.empty()) continue;
    }
    selection.images.push_back(&image);
  }
  if (selection.images.empty())
    return BadSpec("{}: no image has an annotation left, so all would be skipped", selection.path);
  FL_RETURN_IF_ERROR(UseFiles(
      ListCocoImages(UnescapePath(spec.images()), selection.images, *context.roots), context));
  context.dependencies.annotations_hash = file.hash;
  context.dependencies.classes = NameCocoLabels(spec, file, selection.labels);
  return std::make_shared<CocoNode>(context, std::move(selection), std::move(fields));
}

constexpr SourceTraits kCocoTraits = {
    .reads = Reads::kWholeFiles, .can_fail = true, .is_random = false, .never_ends = false};

FL_REGISTER(Ops::Add(BuildCoco, kCocoTraits));

}  // namespace
}  // namespace feedline
