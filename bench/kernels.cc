// The loops that the workloads spend their time in, and the memory's own limit on each workload.
#include <algorithm>
#include <random>
#include <vector>

#include <benchmark/benchmark.h>

#include "core/formats/records/example.h"
#include "core/formats/records/tfrecord.h"
#include "core/kernels/image/resample.h"
#include "core/tensor/compact.h"

namespace feedline {
namespace {

std::string Varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string Field(int number, const std::string& bytes) {
  return Varint(number << 3 | 2) + Varint(bytes.size()) + bytes;
}

std::string Entry(const std::string& key, EncodedFeature::Kind kind, const std::string& values) {
  return Field(1, Field(1, key) + Field(2, Field(static_cast<int>(kind), Field(1, values))));
}

// Many different examples, or the processor would learn the branches of one.
void Parse(benchmark::State& state, const std::vector<std::string>& examples,
           const std::vector<std::string>& keys) {
  std::vector<EncodedFeature> features(keys.size());
  std::vector<int64_t> values(1024);
  for ([[maybe_unused]] auto iteration : state) {
    for (const std::string& example : examples) {
      if (!FindFeatures(example, keys, features)) return state.SkipWithError("it is no Example");
      for (const EncodedFeature& feature : features)
        DecodeFeature(feature, reinterpret_cast<char*>(values.data()));
    }
  }
  state.SetItemsProcessed(state.iterations() * std::ssize(examples));
}

void ParseRecords(benchmark::State& state) {
  std::vector<std::string> examples(256);
  for (size_t i = 0; i < examples.size(); ++i) {
    examples[i] = Field(1, Entry("image", EncodedFeature::Kind::kBytes, std::string(784, 'x')) +
                               Entry("label", EncodedFeature::Kind::kInt64, Varint(i % 10)));
  }
  Parse(state, examples, {"image", "label"});
}
BENCHMARK(ParseRecords);

void ParseTokens(benchmark::State& state) {
  std::mt19937 random(1);
  std::vector<std::string> examples(2000);
  for (std::string& example : examples) {
    std::string tokens;
    for (size_t left = 4 + random() % 140; left > 0; --left) tokens += Varint(random() % 32000);
    example = Field(1, Entry("tokens", EncodedFeature::Kind::kInt64, tokens));
  }
  Parse(state, examples, {"tokens"});
}
BENCHMARK(ParseTokens);

void Checksum(benchmark::State& state) {
  const std::string record(state.range(), 'x');
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(MaskedCrc32c(record));
  state.SetBytesProcessed(state.iterations() * state.range());
}
BENCHMARK(Checksum)->Arg(200)->Arg(820)->Arg(110'000);

// The argument is how many of each row's values are not padding.
void CompactTokens(benchmark::State& state) {
  constexpr int64_t kRows = 32;
  constexpr int64_t kWidth = 2048;
  const Column tokens = Column::Allocate(DType::kInt32, Layout(1, {kRows, kWidth}), Heap()).value();
  std::mt19937 random(1);
  for (int64_t i = 0; i < kRows * kWidth; ++i)
    tokens.data<uint32_t>()[i] = i % kWidth < state.range() ? random() % 32000 : 0;
  const PackedTensor tensor = Pack(tokens, 0, Heap()).value();
  for ([[maybe_unused]] auto iteration : state) {
    PackedTensor compact = tensor;
    Compact(compact, Heap());
  }
  state.SetBytesProcessed(state.iterations() * tensor.size);
}
BENCHMARK(CompactTokens)->Arg(400)->Arg(2048);

// The argument is the side of the crop that becomes 224 x 224.
void Resize(benchmark::State& state) {
  const int64_t side = state.range();
  const Column crop = Column::Allocate(DType::kUInt8, Layout(1, {side, side, 3}), Heap()).value();
  std::mt19937 random(1);
  for (uint8_t& value : crop.all_values<uint8_t>()) value = random();
  const Column out = Column::Allocate(DType::kUInt8, Layout(1, {224, 224, 3}), Heap()).value();
  Framing framing(side, side);
  for (AxisFraming* axis : {&framing.lines, &framing.columns}) axis->scaled = axis->kept.size = 224;
  for ([[maybe_unused]] auto iteration : state) {
    if (!Resample({crop, {0, 0, side, side}}, framing, out, Heap()).ok())
      return state.SkipWithError("resizing failed");
  }
  state.SetItemsProcessed(state.iterations());
}
BENCHMARK(Resize)->Arg(150)->Arg(300)->Arg(1000);

}  // namespace
}  // namespace feedline
