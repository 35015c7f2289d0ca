#include <algorithm>
#include <cmath>

#include "core/base/shared_loops.h"
#include "core/formats/audio/waveform.h"
#include "core/kernels/audio/signals.h"

namespace feedline {
namespace {

// A hundred years, whose samples can still be counted.
constexpr double kMostSeconds = 3.2e9;

template <typename Spec>
StatusOr<double> MaxSecondsOf(const Spec& spec) {
  if (!spec.has_max_duration()) return kDefaultMaxSeconds;
  if (spec.max_duration() > 0) return std::min(spec.max_duration(), kMostSeconds);
  return BadSpec("max_duration is {}; use a number above 0", spec.max_duration());
}

struct AudioDecoder {
  // One recording, ready to be decoded.
  struct Job {
    std::unique_ptr<AudioReader> reader;
    Resampler resampler;
    SampleRange wanted;
  };

  StatusOr<Columns> operator()(const Call& call) const {
    Columns rows(call.rows);
    FL_RETURN_IF_ERROR(ForEachAmongWorkers(call.rows, [&](int64_t row) -> Status {
      FL_ASSIGN_OR_RETURN(rows[row],
                          DecodeRow(call, row, call.rows == 1 ? call.results : call.memory));
      return OkStatus();
    }));
    FL_ASSIGN_OR_RETURN(const Column joined, Concatenate(rows, call.results));
    return Columns{joined};
  }

  // Several recordings are padded with zeros to the longest.
  StatusOr<Column> DecodeRow(const Call& call, int64_t row, Allocator& results) const {
    const Column& input = call.inputs[0];
    Shape shape = input.shape(input.RowFor(row));
    const int64_t count = NumValues(shape);
    std::vector<Job> jobs;
    int64_t channels = 1;
    int64_t longest = 0;
    for (int64_t number = 0; number < count; ++number) {
      FL_ASSIGN_OR_RETURN(Job job, Open(call, row, number));
      const int own = keeps_channels ? job.reader->header().channels : 1;
      if (number > 0 && own != channels)
        return BadSpec("recordings of {} and {} channels can't be in one batch", channels, own);
      channels = own;
      longest = std::max(longest, job.wanted.size());
      jobs.push_back(std::move(job));
    }
    if (keeps_channels) shape.push_back(channels);
    shape.push_back(longest);
    FL_ASSIGN_OR_RETURN(const Column output,
                        Column::Allocate(DType::kFloat32, Layout(1, shape), results));
    FL_RETURN_IF_ERROR(ForEachAmongWorkers(count, [&](int64_t number) {
      const Job job = std::move(jobs[number]);
      float* const out = output.data<float>() + number * channels * longest;
      for (int64_t end = longest; end <= channels * longest && longest > 0; end += longest)
        std::fill(out + end - longest + job.wanted.size(), out + end, 0.0F);
      return ReadWaveform(*job.reader, job.resampler, !keeps_channels, {job.wanted, out, longest},
                          call.memory);
    }));
    return output;
  }

  StatusOr<Job> Open(const Call& call, int64_t row, int64_t number) const {
    const Column& input = call.inputs[0];
    FL_ASSIGN_OR_RETURN(std::unique_ptr<AudioReader> reader,
                        OpenRecording(input.data<std::string_view>(input.RowFor(row))[number],
                                      max_seconds, call.memory));
    const AudioHeader header = reader->header();
    if (required_rate != 0 && header.sample_rate != required_rate) {
      return BadSpec(
          "the recording has {} samples a second, and a later step needs {}. Give decode_audio "
          "sample_rate={}",
          header.sample_rate, required_rate, required_rate);
    }
    const int rate = sample_rate != 0 ? sample_rate : header.sample_rate;
    const Resampler resampler(header.sample_rate, rate);
    const int64_t size = resampler.ResultSize(header.samples);
    FL_ASSIGN_OR_RETURN(const double offset, SecondsIn(call, 1, row, number, 0));
    FL_ASSIGN_OR_RETURN(const double duration, SecondsIn(call, 2, row, number, kMostSeconds));
    int64_t begin = std::llrint(offset * rate);
    if (begin > size) {
      return BadData("the offset is {:g} seconds, and the recording has only {:g}", offset,
                     header.seconds());
    }
    const int64_t count = std::min<int64_t>(std::llrint(duration * rate), size - begin);
    if (random_offset) {
      const uint64_t word = seed.WordsFor(call, row, number).NextPair();
      begin += static_cast<int64_t>(word % (size - begin - count + 1));
    }
    return Job{std::move(reader), resampler, {begin, begin + count}};
  }

  static StatusOr<double> SecondsIn(const Call& call, size_t operand, int64_t row, int64_t number,
                                    double if_absent) {
    if (operand >= call.inputs.size()) return if_absent;
    const std::string_view name = operand == 1 ? "offset" : "duration";
    const Column& column = call.inputs[operand];
    const Shape& shape = column.shape(column.RowFor(row));
    if (!shape.empty() && shape != call.inputs[0].shape(call.inputs[0].RowFor(row)))
      return BadData("the {} has the shape {}; give one for each recording", name, ToString(shape));
    const double seconds = column.data<double>(column.RowFor(row))[shape.empty() ? 0 : number];
    if (seconds >= 0) return std::min(seconds, kMostSeconds);
    return BadData("the {} is {} seconds; use 0 or more", name, seconds);
  }

  int sample_rate;
  int required_rate;
  bool keeps_channels;
  bool random_offset;
  double max_seconds;
  StepSeed seed;
};

StatusOr<Kernel> BuildDecodeAudio(const v1::DecodeAudio& spec, KernelContext& context) {
  FL_RETURN_IF_ERROR(context.ExpectOperands(1, 3));
  FL_RETURN_IF_ERROR(context.ExpectType(0, DType::kString, "the recording's bytes"));
  for (size_t i = 1; i < context.operands.size(); ++i) {
    const std::string_view name = i == 1 ? "offset" : "duration";
    FL_RETURN_IF_ERROR(context.ExpectType(i, DType::kFloat64, fmt::format("the {}", name)));
    // Left to each row, a wrong constant would pass for damage.
    if (const std::optional<Column>& constant = context.operands[i].constant) {
      for (const double seconds : constant->all_values<double>())
        FL_RETURN_IF_ERROR(CheckField(name, seconds, 0, HUGE_VAL));
    }
  }
  if (spec.sample_rate() != 0)
    FL_RETURN_IF_ERROR(CheckSampleRate("sample_rate", spec.sample_rate()));
  if (spec.required_rate() != 0)
    FL_RETURN_IF_ERROR(CheckSampleRate("required_rate", spec.required_rate()));
  if (spec.random_offset() && context.operands.size() < 3)
    return BadSpec("random_offset needs a duration");
  FL_ASSIGN_OR_RETURN(const double max_seconds, MaxSecondsOf(spec));
  const AudioDecoder decoder = {spec.sample_rate(),   spec.required_rate(), spec.keeps_channels(),
                                spec.random_offset(), max_seconds,          StepSeed(spec)};
  PartialShape shape = context.operands[0].shape.WithLast(kUnknownSize);
  if (spec.keeps_channels()) shape = shape.WithLast(kUnknownSize);
  return Kernel{.results = DenseResult(DType::kFloat32, shape),
                .run = decoder,
                .takes_any_layout = true,
                .random = spec.random_offset(),
                .needs_stream_seed = spec.random_offset() && decoder.seed.is_the_streams(),
                .costly = true};
}

StatusOr<Columns> ReadAudioHeaders(const Call& call, double max_seconds) {
  const Column& input = call.inputs[0];
  Columns results;
  for (const DType dtype : {DType::kInt32, DType::kInt32, DType::kInt64, DType::kFloat64}) {
    FL_ASSIGN_OR_RETURN(results.emplace_back(),
                        Column::Allocate(dtype, input.layout(), call.results));
  }
  for (int64_t i = 0; const std::string_view bytes : input.all_values<std::string_view>()) {
    FL_ASSIGN_OR_RETURN(const auto reader, OpenRecording(bytes, max_seconds, call.memory));
    const AudioHeader& header = reader->header();
    results[0].data<int32_t>()[i] = header.sample_rate;
    results[1].data<int32_t>()[i] = header.channels;
    results[2].data<int64_t>()[i] = header.samples;
    results[3].data<double>()[i++] = header.seconds();
  }
  return results;
}

StatusOr<Kernel> BuildAudioInfo(const v1::AudioInfo& spec, KernelContext& context) {
  FL_RETURN_IF_ERROR(context.ExpectOperands(1));
  FL_RETURN_IF_ERROR(context.ExpectType(0, DType::kString, "the recording's bytes"));
  FL_ASSIGN_OR_RETURN(const double max_seconds, MaxSecondsOf(spec));
  const PartialShape& shape = context.operands[0].shape;
  return Kernel{
      .results = {{"sample_rate", LeafSpec::Dense(DType::kInt32, shape)},
                  {"channels", LeafSpec::Dense(DType::kInt32, shape)},
                  {"samples", LeafSpec::Dense(DType::kInt64, shape)},
                  {"duration", LeafSpec::Dense(DType::kFloat64, shape)}},
      .run = [max_seconds](const Call& call) { return ReadAudioHeaders(call, max_seconds); },
      .row_wise = true,
      .takes_any_layout = true};
}

FL_REGISTER(Kernels::Add(BuildDecodeAudio) && Kernels::Add(BuildAudioInfo));

}  // namespace
}  // namespace feedline
