// libFuzzer's entry for every target. It runs in a folder that targets.py has prepared: `kind` says
// what an input is, `data/` is the data root, and `requests/` holds the streams that read it.
#include <zstd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <semaphore>
#include <thread>

#include <arrow/util/compression.h>
#include <parquet/encoding.h>

#include "core/base/hash.h"
#include "core/formats/audio/flac_frame.h"
#include "core/formats/audio/vorbis_setup.h"
#include "core/formats/records/example.h"
#include "core/formats/tables/dictionary_indices.h"
#include "core/formats/tables/snappy.h"
#include "core/io/row_counts.h"
#include "core/plan/request.h"
#include "core/runtime/memory/content_store.h"
#include "core/tfdata/import.h"
#include "feedline/spec_file.h"
#include "feedline/transport/assembler.h"
#include "tests/fuzz/jpeg_comparison.h"

namespace feedline {
namespace {

constexpr int64_t kMemoryLimit = 32 << 20;
// Some streams rightly never end, or skip for years.
constexpr std::chrono::milliseconds kPatience(100);
constexpr int kMaxBatches = 64;

// Lets the sanitizers see whether the bytes are there.
void Touch(std::string_view bytes) {
  static volatile uint64_t sink = 0;
  sink = Hash(std::string(bytes), sink);
}

// A task that does not stop when it is cancelled is a finding too: libFuzzer's timeout.
void RunStream(const v1::StreamRequest& request) {
  static Runtime& runtime = *new Runtime(
      {.io_threads = 1, .memory_limit = 2 * kMemoryLimit, .stream_memory_limit = kMemoryLimit});
  static const auto roots = std::make_shared<const DataRoots>(DataRoots::Create({"data"}).value());
  Consumer consumer = ConsumerOf(request);
  if (request.allow_changes() && !BeginChange(request, *consumer.history).ok()) return;
  StatusOr<Plan> plan =
      tfdata::ImportAndPlan(request.pipeline(), roots, runtime.settings, consumer);
  if (!plan.ok()) return;
  StatusOr<StreamSpec> spec = ResolveRequest(request, *roots, runtime, *plan);
  if (!spec.ok()) return;
  const auto ready = std::make_shared<std::counting_semaphore<>>(0);
  auto stream = Stream::Open(runtime, *std::move(spec), [ready] { ready->release(); });
  if (!stream.ok()) return;

  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  for (size_t taken = 0; taken < kMaxBatches && std::chrono::steady_clock::now() < deadline;) {
    const Delivery delivery = (*stream)->Take(1 << 20, kMaxBatches);
    taken += delivery.batches.size();
    if (delivery.end) break;
    if (delivery.batches.empty()) (void)ready->try_acquire_for(std::chrono::milliseconds(1));
  }
  (*stream)->Cancel();
  const std::weak_ptr<Stream> watched = std::exchange(*stream, nullptr);
  while (!watched.expired()) std::this_thread::yield();
}

// The input's first byte chooses, and is removed.
v1::StreamRequest ChooseRequest(std::string_view& input) {
  static const std::vector<v1::StreamRequest> requests = [] {
    std::vector<v1::StreamRequest> all;
    for (StatusOr<std::string> bytes;
         (bytes = client::ReadFile(fmt::format("requests/{}", all.size()))).ok();) {
      all.emplace_back().ParseFromString(*bytes);
    }
    return all;
  }();
  const auto choice = static_cast<uint8_t>(input[0]);
  input.remove_prefix(1);
  return requests[choice % requests.size()];
}

void FuzzSpec(std::string_view input) {
  if (v1::StreamRequest request; request.ParseFromString(std::string(input))) RunStream(request);
}

void FuzzGraph(std::string_view input) {
  v1::StreamRequest request = ChooseRequest(input);
  v1::Node& node = *request.mutable_pipeline()->mutable_nodes(0);
  if (node.mutable_tf_graph()->ParseFromString(std::string(input))) RunStream(request);
}

// The checksum is made to fit, or nothing would get past it.
void FuzzCursor(std::string_view input) {
  v1::StreamRequest request = ChooseRequest(input);
  request.set_cursor(
      FinishCursor(std::make_shared<CursorBeginning>(std::string(input), input.size()), {})
          .Whole());
  RunStream(request);
}

// The input is the outline of the request's cursor, which fuzzing could not reach compressed.
void FuzzOutline(std::string_view input) {
  v1::StreamRequest request = ChooseRequest(input);
  Cursor cursor = ParseCursor(request.cursor()).value();
  std::string& packed = cursor.identity.outline;
  packed.resize(ZSTD_compressBound(input.size()));
  packed.resize(ZSTD_compress(packed.data(), packed.size(), input.data(), input.size(), 1));
  request.set_cursor(
      FinishCursor(BeginCursor(cursor.identity, cursor.snapshot, cursor.winners, cursor.layouts),
                   cursor.consumed)
          .Whole());
  RunStream(request);
}

void FuzzFile(std::string_view input) {
  const v1::StreamRequest request = ChooseRequest(input);
  std::filesystem::remove("data/input");
  std::ofstream("data/input") << input;
  RunStream(request);
}

void FuzzExample(std::string_view input) {
  static const std::vector<std::string> keys = {"a", "bytes", "floats", "ints"};
  std::vector<EncodedFeature> features(keys.size());
  // As two examples of one size, the last of which may have the frame of the first.
  std::vector<std::string_view> halves(10, input.substr(0, input.size() / 2));
  halves.back() = input.substr(input.size() / 2, input.size() / 2);
  std::vector<EncodedFeature> table(halves.size() * keys.size());
  if (const size_t good = FindFeaturesOfAll(halves, keys, table.data()); good > 0) {
    const bool is_valid = FindFeatures(halves.back(), keys, features);
    if (is_valid != (good == halves.size())) std::abort();
    if (is_valid && !std::ranges::equal(features, std::span(table).last(keys.size()))) std::abort();
  }
  if (!FindFeatures(input, keys, features)) return;
  HasFeatureList(input, keys[0]);
  ListFeatures(input);
  for (const EncodedFeature& feature : features) {
    if (feature.kind == EncodedFeature::Kind::kMissing) continue;
    std::vector<char> values(feature.count * SizeOf(feature.dtype()));
    DecodeFeature(feature, values.data());
    if (feature.kind != EncodedFeature::Kind::kBytes) continue;
    const auto* const strings = reinterpret_cast<const std::string_view*>(values.data());
    std::for_each_n(strings, feature.count, Touch);
  }
}

// Whatever is accepted must come back the same from the entry that it is saved in.
void FuzzRowCounts(std::string_view input) {
  constexpr int64_t kFiles = 8;
  RowCounts counts(kFiles);
  RowCounts again(kFiles);
  const bool is_valid = counts.Parse(input);
  if (!again.Parse(counts.Serialize())) std::abort();
  for (int64_t file = 0; file < kFiles; ++file) {
    if (counts.Find(file) != again.Find(file) || (!is_valid && counts.Find(file))) std::abort();
  }
}

// Whatever is accepted must be what the library gives.
void FuzzSnappy(std::string_view input) {
  const std::optional<int64_t> size = UnsnappySize(input);
  if (!size) return;
  std::vector<char> ours(*size + kSnappySlack);
  if (!Unsnappy(input, ours.data())) return;
  static const auto library = arrow::util::Codec::Create(arrow::Compression::SNAPPY).ValueOrDie();
  std::vector<char> theirs(*size + 1);
  const auto made =
      library->Decompress(std::ssize(input), reinterpret_cast<const uint8_t*>(input.data()), *size,
                          reinterpret_cast<uint8_t*>(theirs.data()));
  if (!made.ok() || !std::equal(ours.begin(), ours.begin() + *size, theirs.begin())) std::abort();
}

// Whatever is accepted must be what Arrow gives. The first byte says how many to read at a time.
void FuzzDictionaryIndices(std::string_view input) {
  if (input.empty()) return;
  constexpr int kMostValues = 4096;
  const int count = 1 + static_cast<uint8_t>(input[0]);
  input.remove_prefix(1);
  std::vector<uint32_t> dictionary(1000);
  std::iota(dictionary.begin(), dictionary.end(), 0);
  DictionaryIndices indices(input);
  std::vector<uint32_t> ours(count);
  std::vector<int32_t> theirs(count);
  const auto library = parquet::MakeDictDecoder<parquet::Int32Type>();
  for (int done = 0; done < kMostValues && indices.LookUp<uint32_t>(dictionary, ours);
       done += count) {
    if (done == 0) {
      library->SetData(2 * kMostValues, reinterpret_cast<const uint8_t*>(input.data()),
                       static_cast<int>(input.size()));
    }
    library->DecodeIndices(count, theirs.data());
    if (!std::ranges::equal(ours, theirs, [](auto a, auto b) { return std::cmp_equal(a, b); }))
      std::abort();
  }
}

// The first bytes choose the options and two boxes, of which the second is decoded with the index.
void FuzzJpeg(std::string_view input) {
  constexpr size_t kChoices = 9;
  if (input.size() < kChoices) return;
  // A copy of the exact size, so that AddressSanitizer sees any overrun.
  const std::vector<char> file(input.begin() + kChoices, input.end());
  const std::string_view bytes(file.data(), file.size());
  const auto choose = [&](int64_t count) {
    const int64_t choice = static_cast<uint8_t>(input[0]);
    input.remove_prefix(1);
    return choice * count / 256;
  };
  const int64_t flags = choose(16);
  const ImageOptions options = {
      .channels = flags % 2 == 0 ? 3 : 1,
      .tensorflow_rules = (flags & 2) != 0,
      .max_pixels = 1 << 16,
      .jpeg = {.fast_dct = (flags & 4) != 0, .recover_truncated = (flags & 8) != 0}};
  const StatusOr<ImageHeader> header = ReadImageHeader(bytes, options);
  if (!header.ok() || header->format != ImageFormat::kJpeg) return;
  OneIndex index;
  for (int crop = 0; crop < 2; ++crop) {
    Box box = {choose(header->height), choose(header->width)};
    box.height = 1 + choose(header->height - box.top);
    box.width = 1 + choose(header->width - box.left);
    if (!DecodesAsLibjpeg(bytes, *header, options, box, index)) std::abort();
  }
}

// The subframes of a stereo frame, which a file's checksums would keep fuzzing from restoring.
void FuzzFlacFrame(std::string_view input) {
  const auto choice = static_cast<uint8_t>(input[0]);
  const FlacStreamInfo stream = {.header = {.channels = 2}, .bits = choice % 2 == 0 ? 16 : 24};
  const FlacFrameHeader header = {
      .samples = 160, .stereo = static_cast<FlacFrameHeader::Stereo>(choice / 2 % 4), .size = 1};
  std::vector<uint32_t> values(header.samples * kAudioLanes);
  FlacLanes lanes = {values.data()};
  ReadFlacFrame(input, header, stream, /*first_lane=*/0, lanes);
  RestoreFlacSamples(lanes);
}

void FuzzVorbisSetup(std::string_view input) {
  if (VorbisCodebookBytes(input).value_or(0) < 0) std::abort();
}

void FuzzContentPack(std::string_view input) {
  const ContentPack pack = ParsePack(input);
  if (!pack.empty() && SerializePack(pack) != input) std::abort();
}

// A client takes as much memory as its daemon says that a batch needs.
bool IsSmall(const v1::BatchHeader& batch) {
  return std::all_of(batch.parts().begin(), batch.parts().end(), [](const auto& part) {
    double values = 1;
    for (const int64_t length : part.shape()) values *= static_cast<double>(length);
    return part.size() < 1 << 20 && values < 1 << 20;
  });
}

// Responses, each after its size in two bytes.
void FuzzFrames(std::string_view input) {
  std::optional<client::Assembler> assembler;
  while (input.size() >= 2) {
    const std::string frame(
        input.substr(2, static_cast<uint8_t>(input[0]) | static_cast<uint8_t>(input[1]) << 8));
    input.remove_prefix(2 + frame.size());
    v1::StreamResponse response;
    if (!response.ParseFromString(frame)) return;
    const v1::Envelope& envelope = response.envelope();
    if (!std::all_of(envelope.batches().begin(), envelope.batches().end(), IsSmall)) return;
    if (!assembler) assembler.emplace(envelope.header().description().element_spec(), nullptr);
    if (!assembler->Add(response).ok()) return;
    while (const auto received = assembler->Pop()) {
      for (const client::Value& leaf : received->batch.leaves) {
        for (const client::Tensor& part : leaf.parts) {
          if (part.dtype == v1::STRING) {
            std::ranges::for_each(part.strings(), Touch);
          } else {
            Touch({part.bytes.get(), static_cast<size_t>(part.size())});
          }
        }
      }
    }
  }
}

}  // namespace
}  // namespace feedline

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  using Target = void (*)(std::string_view);
  static const std::map<std::string, Target> targets = {
      {"spec", feedline::FuzzSpec},
      {"graph", feedline::FuzzGraph},
      {"cursor", feedline::FuzzCursor},
      {"outline", feedline::FuzzOutline},
      {"file", feedline::FuzzFile},
      {"example", feedline::FuzzExample},
      {"frames", feedline::FuzzFrames},
      {"row_counts", feedline::FuzzRowCounts},
      {"snappy", feedline::FuzzSnappy},
      {"dictionary_indices", feedline::FuzzDictionaryIndices},
      {"jpeg", feedline::FuzzJpeg},
      {"flac_frame", feedline::FuzzFlacFrame},
      {"vorbis_setup", feedline::FuzzVorbisSetup},
      {"content_pack", feedline::FuzzContentPack}};
  static const Target target = targets.at(feedline::client::ReadFile("kind").value());
  if (size > 0) target({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
