#include "core/tfdata/datasets.h"

#include <set>

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "core/tensor/spec_proto.h"
#include "core/tfdata/functions.h"
#include "core/tfdata/inputs.h"

namespace feedline::tfdata {
namespace {

constexpr int64_t kMaxConstantBytes = 512 << 20;
// Past what the planner takes.
constexpr int kMaxNodes = 5000;

// Counts all that it ever gave out, since the bytes are copied into the spec and live on there.
class ConstantMemory final : public Allocator {
 public:
  StatusOr<Buffer> Allocate(int64_t size) override {
    if (size > kMaxConstantBytes - used_) {
      return Error(StatusCode::kResourceExhausted, "the graph's constants take more than {} bytes",
                   kMaxConstantBytes);
    }
    used_ += size;
    return Heap().Allocate(size);
  }

 private:
  int64_t used_ = 0;
};

struct Translation {
  int datasets;  // Its first inputs are datasets. -1 means all.
  void (*fill)(const tfcompat::Node& node, Inputs& inputs, v1::Node& out);
};

void FillBatch(const tfcompat::Node& node, Inputs& in, v1::Node& out) {
  const bool parallel = node.op() == "ParallelBatchDataset";
  v1::Batch& batch = *out.mutable_batch();
  batch.set_batch_size(in.Integer(1));
  batch.set_drop_remainder(in.Integer(parallel ? 3 : 2) != 0);
  batch.set_deterministic(parallel ? Printable(AttributeOf(node, "deterministic").text()) : "true");
  if (parallel) batch.set_num_parallel_calls(in.Integer(2));
}

void FillTensors(const tfcompat::Node& node, Inputs& in, v1::Node& out) {
  v1::Tensors& tensors = *out.mutable_tensors();
  tensors.set_slices(node.op() == "TensorSliceDataset");
  for (size_t i = 0; i < in.tensors().size(); ++i)
    *tensors.add_leaves() = in.Leaf(i, tensors.slices());
}

const std::map<std::string, Translation>& Translations() {
  using Node = const tfcompat::Node&;
  static const auto* const table = new std::map<std::string, Translation>{
      {"TensorDataset", {0, FillTensors}},
      {"TensorSliceDataset", {0, FillTensors}},
      {"RangeDataset",
       {0,
        [](Node node, Inputs& in, v1::Node& out) {
          v1::Range& range = *out.mutable_range();
          range.set_start(in.Integer(0));
          range.set_stop(in.Integer(1));
          range.set_step(in.Integer(2));
          for (const int type : AttributeOf(node, "output_types").list().types())
            range.set_dtype(ToProto(in.Check(ReadDType(type))));
        }}},
      {"BatchDatasetV2", {1, FillBatch}},
      {"ParallelBatchDataset", {1, FillBatch}},
      {"ShuffleDatasetV3",
       {1,
        [](Node node, Inputs& in, v1::Node& out) {
          v1::Shuffle& shuffle = *out.mutable_shuffle();
          shuffle.set_buffer_size(in.Integer(1));
          shuffle.set_seed(in.Integer(2));
          shuffle.set_seed2(in.Integer(3));
          const tfcompat::Attribute& reshuffle = AttributeOf(node, "reshuffle_each_iteration");
          if (reshuffle.has_flag() && !reshuffle.flag())
            shuffle.set_reshuffle_each_iteration(false);
        }}},
      {"RepeatDataset",
       {1,
        [](Node, Inputs& in, v1::Node& out) { out.mutable_repeat()->set_count(in.Integer(1)); }}},
      {"TakeDataset",
       {1, [](Node, Inputs& in, v1::Node& out) { out.mutable_take()->set_count(in.Integer(1)); }}},
      {"SkipDataset",
       {1, [](Node, Inputs& in, v1::Node& out) { out.mutable_skip()->set_count(in.Integer(1)); }}},
      {"PrefetchDataset",
       {1, [](Node, Inputs& in,
              v1::Node& out) { out.mutable_prefetch()->set_buffer_size(in.Integer(1)); }}},
      {"ShardDataset",
       {1,
        [](Node node, Inputs& in, v1::Node& out) {
          if (AttributeOf(node, "require_non_empty").flag())
            in.Check<int>(Unsupported("require_non_empty is not supported"));
          out.mutable_shard()->set_num_shards(in.Integer(1));
          out.mutable_shard()->set_index(in.Integer(2));
        }}},
      {"OptionsDataset",
       {1,
        [](Node node, Inputs&, v1::Node& out) {
          out.mutable_options()->set_serialized_options(
              AttributeOf(node, "serialized_options").text());
          if (v1::Options::Metadata metadata;
              metadata.ParseFromString(AttributeOf(node, "metadata").text())) {
            out.mutable_options()->mutable_metadata()->set_name(metadata.name());
          }
        }}},
      {"ZipDataset", {-1, [](Node, Inputs&, v1::Node& out) { out.mutable_zip(); }}},
      {"ConcatenateDataset", {-1, [](Node, Inputs&, v1::Node& out) { out.mutable_concatenate(); }}},
      {"ChooseFastestDataset",
       {-1,
        [](Node node, Inputs&, v1::Node& out) {
          out.mutable_choose_fastest()->set_num_experiments(
              AttributeOf(node, "num_experiments").integer());
        }}},
  };
  return *table;
}

bool IsMap(const tfcompat::Node& node) {
  return node.op() == "MapDataset" || node.op() == "ParallelMapDatasetV2";
}

StatusOr<v1::Compression> ReadCompression(const std::vector<std::string>& names) {
  if (names == std::vector<std::string>{""}) return v1::NONE;
  if (names == std::vector<std::string>{"GZIP"}) return v1::GZIP;
  if (names == std::vector<std::string>{"ZLIB"}) return v1::ZLIB;
  return Unsupported("compression \"{}\" is not supported", absl::StrJoin(names, ", "));
}

// Python writes a file dataset as a flat_map, over a constant list of names, of a one-file reader.
struct FileIdiom {
  const tfcompat::Node* names;
  const tfcompat::Function* function;
  const tfcompat::Node* reader;
};

class GraphTranslator {
 public:
  GraphTranslator(const tfcompat::Graph& graph, const std::string& prefix, v1::Pipeline& pipeline)
      : graph_(graph), scope_(graph.nodes()), prefix_(prefix), pipeline_(pipeline) {}

  StatusOr<size_t> Translate() {
    FL_RETURN_IF_ERROR(RefuseUnsupportedOps());
    for (const tfcompat::Node& node : graph_.nodes()) {
      if (node.op() != "_Retval" || node.inputs().empty()) continue;
      FL_ASSIGN_OR_RETURN(const tfcompat::Node* const output, Add(node.inputs(0), 0));
      return Components(*output).size();
    }
    return InvalidArgument(
        "the graph returns no dataset. Serialize it with dataset._as_serialized_graph()");
  }

 private:
  Status RefuseUnsupportedOps() const {
    std::map<std::string, std::vector<std::string>> places;
    std::set<const tfcompat::Node*> readers;
    for (const tfcompat::Node& node : graph_.nodes()) {
      const std::string& op = node.op();
      if (const std::optional<FileIdiom> idiom = MatchFiles(node)) {
        readers.insert(idiom->reader);
      } else if (!Translations().contains(op) && !IsMap(node) && op != "Const" &&
                 op != "Identity" && op != "_Retval" && op != "DummySeedGenerator") {
        places[op].push_back(node.name());
      }
    }
    for (const tfcompat::Function& function : graph_.library().functions()) {
      for (const tfcompat::Node& node : function.nodes()) {
        if (IsFunctionOp(node.op()) || readers.contains(&node)) continue;
        places[node.op()].push_back(node.name() + " in " + function.signature().name());
      }
    }
    if (places.empty()) return OkStatus();
    // The names come first, since a long message is cut short.
    std::vector<std::string> ops;
    std::string where;
    for (const auto& [op, nodes] : places) {
      ops.push_back(op);
      where += fmt::format("; {} at {}", op, nodes[0]);
      if (nodes.size() > 1) where += fmt::format(" and {} more", nodes.size() - 1);
    }
    return Unsupported("{} can't run here{}", absl::StrJoin(ops, ", "), where);
  }

  std::optional<FileIdiom> MatchFiles(const tfcompat::Node& node) const {
    if (node.op() != "FlatMapDataset" || DataInputs(node).size() != 1) return std::nullopt;
    const tfcompat::Node* const names = scope_.Producer(DataInputs(node)[0]).value_or(nullptr);
    const tfcompat::Function* const function = FunctionOf(node, graph_).value_or(nullptr);
    if (names == nullptr || names->op() != "TensorSliceDataset" || function == nullptr)
      return std::nullopt;
    const std::vector<std::string> returned =
        Returned(*function).value_or(std::vector<std::string>());
    if (returned.size() != 1 || function->signature().inputs().size() != 1) return std::nullopt;
    const Scope inner(function->nodes());
    const tfcompat::Node* const reader =
        inner.Producer(inner.SkipIdentities(returned[0])).value_or(nullptr);
    if (reader == nullptr ||
        (reader->op() != "TFRecordDataset" && reader->op() != "FixedLengthRecordDatasetV2") ||
        reader->inputs().empty() || reader->inputs(0) != function->signature().inputs(0).name()) {
      return std::nullopt;
    }
    return FileIdiom{names, function, reader};
  }

  static const google::protobuf::RepeatedPtrField<tfcompat::Shape>& Components(
      const tfcompat::Node& node) {
    return AttributeOf(node, "output_shapes").list().shapes();
  }

  // Translates the dataset that `tensor` is, after its inputs.
  StatusOr<const tfcompat::Node*> Add(const std::string& tensor, int depth) {
    FL_ASSIGN_OR_RETURN(const tfcompat::Node* const node,
                        scope_.Producer(scope_.SkipIdentities(tensor)));
    if (added_.contains(node)) return node;
    if (depth > kMaxDepth || pipeline_.nodes().size() > kMaxNodes)
      return InvalidArgument("the graph loops, or is too large");
    const auto translation = Translations().find(node->op());
    const std::optional<FileIdiom> files = MatchFiles(*node);
    if (translation == Translations().end() && !IsMap(*node) && !files)
      return At(*node, InvalidArgument("it is not a dataset"));

    Inputs inputs(*node, scope_, memory_);
    const int wanted = files ? 0 : IsMap(*node) ? 1 : translation->second.datasets;
    v1::Node out;
    const tfcompat::Node* first = nullptr;
    for (size_t i = 0; i < inputs.tensors().size() && static_cast<int>(i) != wanted; ++i) {
      FL_ASSIGN_OR_RETURN(const tfcompat::Node* const input, Add(inputs.tensors()[i], depth + 1));
      out.add_inputs(prefix_ + input->name());
      if (i == 0) first = input;
    }
    if (wanted != 0 && first == nullptr) return At(*node, InvalidArgument("it has no input"));
    if (files) {
      FL_RETURN_IF_ERROR(At(*files->reader, FillFiles(*files, out)));
    } else if (IsMap(*node)) {
      FL_RETURN_IF_ERROR(At(*node, FillMap(*node, *first, inputs, *out.mutable_map())));
    } else {
      translation->second.fill(*node, inputs, out);
    }
    FL_RETURN_IF_ERROR(At(*node, inputs.status()));
    out.set_name(prefix_ + node->name());
    *pipeline_.add_nodes() = std::move(out);
    added_.insert(node);
    return node;
  }

  Status FillMap(const tfcompat::Node& node, const tfcompat::Node& input, Inputs& inputs,
                 v1::Map& map) {
    size_t end = inputs.tensors().size();
    if (node.op() == "ParallelMapDatasetV2") map.set_num_parallel_calls(inputs.Integer(--end));
    Columns captured;
    for (size_t i = 1; i < end; ++i) captured.push_back(inputs.Dense(i));
    std::vector<PartialShape> shapes;
    for (const tfcompat::Shape& shape : Components(input))
      shapes.push_back(inputs.Check(ReadShape(shape)));
    FL_RETURN_IF_ERROR(inputs.status());
    FL_ASSIGN_OR_RETURN(const tfcompat::Function* const function, FunctionOf(node, graph_));
    FL_ASSIGN_OR_RETURN(*map.mutable_function(),
                        TranslateFunction(*function, shapes, captured, memory_));
    return OkStatus();
  }

  Status FillFiles(const FileIdiom& idiom, v1::Node& out) {
    Inputs names(*idiom.names, scope_, memory_);
    const Scope inner(idiom.function->nodes());
    Inputs settings(*idiom.reader, inner, memory_);
    const bool is_tfrecord = idiom.reader->op() == "TFRecordDataset";
    const v1::Compression compression =
        settings.Check(ReadCompression(settings.Strings(is_tfrecord ? 1 : 5)));
    if (is_tfrecord) {
      out.mutable_tfrecord()->set_compression(compression);
    } else {
      v1::FixedLengthRecords& fixed = *out.mutable_fixed_length_records();
      fixed.set_header_bytes(settings.Integer(1));
      fixed.set_record_bytes(settings.Integer(2));
      fixed.set_footer_bytes(settings.Integer(3));
      fixed.set_compression(compression);
    }
    auto& files = is_tfrecord ? *out.mutable_tfrecord()->mutable_files()
                              : *out.mutable_fixed_length_records()->mutable_files();
    for (const std::string& name : names.Strings(0)) {
      // TensorFlow's names are not globs.
      const bool looks_like_a_glob = name.find_first_of("*?[") != std::string::npos;
      *files.Add() = looks_like_a_glob
                         ? absl::StrReplaceAll(name, {{"*", "[*]"}, {"?", "[?]"}, {"[", "[[]"}})
                         : name;
    }
    return names.status().ok() ? settings.status() : names.status();
  }

  const tfcompat::Graph& graph_;
  const Scope scope_;
  const std::string& prefix_;
  v1::Pipeline& pipeline_;
  ConstantMemory memory_;
  std::set<const tfcompat::Node*> added_;
};

}  // namespace

StatusOr<size_t> TranslateGraph(const tfcompat::Graph& graph, const std::string& prefix,
                                v1::Pipeline& pipeline) {
  return GraphTranslator(graph, prefix, pipeline).Translate();
}

}  // namespace feedline::tfdata
