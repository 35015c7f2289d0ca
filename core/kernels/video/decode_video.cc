// The kernels of video.proto.
#include "core/kernels/video/decode_video.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "core/base/hash.h"
#include "core/base/shared_loops.h"
#include "core/formats/video/rgb.h"
#include "core/formats/video/video.h"
#include "core/tensor/indices.h"
#include "feedline/v1/video.pb.h"

namespace feedline {
namespace {

// Bounds the work for a clip that repeats the frames of a short video.
constexpr int64_t kMaxClipFrames = 100'000;

StatusOr<Video> OpenRow(const Call& call, int64_t row) {
  const Column& input = call.inputs[0];
  row = input.RowFor(row);
  if (input.shape(row).empty()) return OpenVideo(*input.data<std::string_view>(row), call.memory);
  return BadSpec("it reads one string, not the shape {}. Decode before batching",
                 ToString(input.shape(row)));
}

Status ExpectOneVideo(const KernelContext& context) {
  FL_RETURN_IF_ERROR(context.ExpectType(0, DType::kString, "the video's bytes"));
  if (context.operands[0].shape.IsCompatibleWith(PartialShape::Scalar())) return OkStatus();
  return BadSpec("it reads one string, not the shape {}. Decode before batching",
                 context.operands[0].shape.ToString());
}

// The Kernel::run of decode_video, perhaps with later steps fused in.
struct ClipDecoder {
  struct FusedStep {
    Kernel kernel;
    std::optional<uint64_t> salt;
  };

  StatusOr<Columns> operator()(const Call& call) const {
    Columns clips(call.rows);
    FL_RETURN_IF_ERROR(ForEachAmongWorkers(call.rows, [&](int64_t row) -> Status {
      FL_ASSIGN_OR_RETURN(clips[row], DecodeRow(call, row));
      return OkStatus();
    }));
    FL_ASSIGN_OR_RETURN(const Column joined, Concatenate(clips, call.results));
    return Columns{joined};
  }

  StatusOr<Column> DecodeRow(const Call& call, int64_t row) const {
    FL_ASSIGN_OR_RETURN(const Video video, OpenRow(call, row));
    FL_ASSIGN_OR_RETURN(const int64_t start, FindStart(call, row, video.frames()));
    FL_ASSIGN_OR_RETURN(const std::vector<int64_t> frames, ListFrames(start, video.frames()));
    std::map<int64_t, std::vector<int64_t>> places;
    for (int64_t i = 0; i < std::ssize(frames); ++i) places[frames[i]].push_back(i);
    std::vector<int64_t> wanted;
    for (const auto& entry : places) wanted.push_back(entry.first);

    const VideoTurn turn = spec.ignore_rotation() ? VideoTurn() : video.stored.turn;
    std::optional<FrameSize> size;
    std::optional<Column> clip;
    const auto receive = [&](int64_t frame, const Picture& picture) -> Status {
      if (size && *size != picture.size) {
        return BadData("the video changes its size within the clip, from {} x {} to {} x {}",
                       size->height, size->width, picture.size.height, picture.size.width);
      }
      size = picture.size;
      FL_ASSIGN_OR_RETURN(const Column image, MakeFrame(picture, turn, call, row));
      if (!clip) {
        Shape shape = image.shape(0);
        shape[0] = std::ssize(frames);
        FL_ASSIGN_OR_RETURN(clip, Column::Allocate(image.dtype(), Layout(1, shape),
                                                   call.rows == 1 ? call.results : call.memory));
      }
      const int64_t bytes = image.layout().total() * SizeOf(image.dtype());
      for (const int64_t place : places[frame])
        std::memcpy(clip->bytes() + place * bytes, image.bytes(), bytes);
      return OkStatus();
    };
    FL_RETURN_IF_ERROR(DecodeFrames(video, wanted, max_pixels, call.memory, receive));
    return *clip;
  }

  // Returns a clip of this one frame, after the fused steps.
  StatusOr<Column> MakeFrame(const Picture& picture, const VideoTurn& turn, const Call& call,
                             int64_t row) const {
    const FrameSize size = turn.Apply(picture.size);
    Columns frame(1);
    FL_ASSIGN_OR_RETURN(
        frame[0],
        Column::Allocate(DType::kUInt8, Layout(1, {1, size.height, size.width, 3}), call.memory));
    ConvertToRgb(picture, turn, frame[0].data<uint8_t>());
    for (const FusedStep& step : steps) {
      const Call own = {
          .inputs = frame,
          .rows = 1,
          .memory = call.memory,
          .results = call.memory,
          .stream_seed = call.stream_seed,
          .salt = step.salt ? Mix(call.salt, *step.salt) : call.salt,
          .row_keys = call.row_keys.empty() ? call.row_keys : call.row_keys.subspan(row, 1)};
      FL_ASSIGN_OR_RETURN(frame, step.kernel.run(own));
    }
    return frame[0];
  }

  // The number of frames from the clip's first to its last.
  int64_t Span() const { return SaturatingAdd(SaturatingMultiply(spec.frames() - 1, stride), 1); }

  StatusOr<int64_t> FindStart(const Call& call, int64_t row, int64_t count) const {
    if (call.inputs.size() == 2) {
      const Shape given = IntegersIn(call.inputs[1], call.inputs[1].RowFor(row));
      FL_ASSIGN_OR_RETURN(const int64_t start, Single(given, "start"));
      if (start < 0) return BadData("start is {}; use 0 or more", start);
      return start;
    }
    if (!draws_start) return spec.start();
    const uint64_t seed = spec.has_seed() ? spec.seed() : call.stream_seed;
    Philox words({Mix(seed, salt ? Mix(call.salt, *salt) : call.salt), call.row_keys[row]});
    const uint64_t high = words.Word(0);
    const uint64_t choices = std::max<int64_t>(count - Span() + 1, 1);
    return static_cast<int64_t>((high << 32 | words.Word(1)) % choices);
  }

  // The clip's frames, in a video that has `count`.
  StatusOr<std::vector<int64_t>> ListFrames(int64_t start, int64_t count) const {
    int64_t length = spec.frames();
    if (!spec.has_frames()) {
      if (start >= count) return BadData("start is {}, but the video has {} frames", start, count);
      length = DivideRoundingUp(count - start, stride);
      if (length > kMaxClipFrames) {
        return BadSpec("the clip would have {} frames, but the most is {}. Give frames or a stride",
                       length, kMaxClipFrames);
      }
    } else if (spec.if_short() == v1::DecodeVideo::FAIL && SaturatingAdd(start, Span()) > count) {
      return BadData(
          "the video has {} frames, but a clip of {} from frame {} with a stride of {} needs {}. "
          "Set "
          "if_short to repeat_last or loop, or leave such videos out with video_info or on_damage",
          count, length, start, stride, SaturatingAdd(start, Span()));
    }
    std::vector<int64_t> frames(length);
    for (int64_t i = 0; i < length; ++i) {
      frames[i] = spec.if_short() == v1::DecodeVideo::LOOP
                      ? (start % count + i * (stride % count)) % count
                      : std::min(SaturatingAdd(start, SaturatingMultiply(i, stride)), count - 1);
    }
    return frames;
  }

  v1::DecodeVideo spec;
  int64_t stride = 1;
  int64_t max_pixels = 0;
  bool draws_start = false;
  // Set once steps are fused in.
  std::optional<uint64_t> salt;
  std::vector<FusedStep> steps;
};

StatusOr<Kernel> BuildDecodeVideo(const v1::DecodeVideo& spec, KernelContext& context) {
  FL_RETURN_IF_ERROR(context.ExpectOperands(1, spec.has_start() ? 1 : 2));
  FL_RETURN_IF_ERROR(ExpectOneVideo(context));
  const bool takes_start = context.operands.size() == 2;
  if (takes_start) FL_RETURN_IF_ERROR(context.ExpectIntegers(1, "start"));
  const ClipDecoder decoder = {
      .spec = spec,
      .stride = spec.has_stride() ? spec.stride() : 1,
      .max_pixels = spec.has_max_pixels() ? spec.max_pixels() : kDefaultMaxVideoPixels,
      .draws_start = spec.has_frames() && !spec.has_start() && !takes_start};
  if (spec.has_frames() && (spec.frames() < 1 || spec.frames() > kMaxClipFrames))
    return BadSpec("frames is {}; use 1 to {}", spec.frames(), kMaxClipFrames);
  if (spec.start() < 0) return BadSpec("start is {}; use 0 or more", spec.start());
  if (decoder.stride < 1) return BadSpec("stride is {}; use 1 or more", decoder.stride);
  if (decoder.max_pixels < 1) return BadSpec("max_pixels is {}; use 1 or more", decoder.max_pixels);
  if (!v1::DecodeVideo::IfShort_IsValid(spec.if_short())) return BadSpec("if_short is unknown");

  const int64_t frames = spec.has_frames() ? spec.frames() : kUnknownSize;
  Kernel kernel = {
      .results = DenseResult(DType::kUInt8, PartialShape({frames, kUnknownSize, kUnknownSize, 3})),
      .run = decoder,
      .takes_any_layout = true,
      .random = decoder.draws_start,
      .needs_stream_seed = decoder.draws_start && !spec.has_seed(),
      .costly = true};
  kernel.results[0].spec.hints.role = Role::kClip;
  return kernel;
}

StatusOr<Columns> DescribeVideos(const Call& call, bool ignores_rotation) {
  Columns results;
  for (const DType dtype : {DType::kInt64, DType::kInt64, DType::kInt64, DType::kFloat64}) {
    FL_ASSIGN_OR_RETURN(results.emplace_back(), call.Allocate(dtype, {}));
  }
  FL_RETURN_IF_ERROR(ForEachAmongWorkers(call.rows, [&](int64_t row) -> Status {
    FL_ASSIGN_OR_RETURN(const Video video, OpenRow(call, row));
    FL_ASSIGN_OR_RETURN(FrameSize size, ReadFrameSize(video, call.memory));
    if (!ignores_rotation) size = video.stored.turn.Apply(size);
    *results[0].data<int64_t>(row) = video.frames();
    *results[1].data<int64_t>(row) = size.height;
    *results[2].data<int64_t>(row) = size.width;
    *results[3].data<double>(row) = video.Seconds();
    return OkStatus();
  }));
  return results;
}

StatusOr<Kernel> BuildVideoInfo(const v1::VideoInfo& spec, KernelContext& context) {
  FL_RETURN_IF_ERROR(context.ExpectOperands(1));
  FL_RETURN_IF_ERROR(ExpectOneVideo(context));
  const LeafSpec count = LeafSpec::Dense(DType::kInt64, PartialShape::Scalar());
  const LeafSpec seconds = LeafSpec::Dense(DType::kFloat64, PartialShape::Scalar());
  return Kernel{
      .results = {{"frames", count}, {"height", count}, {"width", count}, {"seconds", seconds}},
      .run = [ignores = spec.ignore_rotation()](const Call& call) {
        return DescribeVideos(call, ignores);
      }};
}

FL_REGISTER(Kernels::Add(BuildDecodeVideo) && Kernels::Add(BuildVideoInfo));

}  // namespace

std::optional<Kernel> FuseWithDecodeVideo(const Kernel& first, std::optional<uint64_t> first_salt,
                                          const Kernel& second,
                                          std::optional<uint64_t> second_salt) {
  // Fusing copies the steps, so without a limit a long chain would take quadratic time.
  constexpr size_t kMaxSteps = 8;
  const auto* const decoder = first.run.target<ClipDecoder>();
  if (decoder == nullptr || decoder->steps.size() == kMaxSteps || second.results.size() != 1)
    return std::nullopt;
  ClipDecoder fused = *decoder;
  if (first_salt) fused.salt = first_salt;
  fused.steps.push_back({second, second_salt});
  Kernel kernel = first;
  kernel.results = second.results;
  kernel.run = std::move(fused);
  kernel.random = first.random || second.random;
  kernel.needs_stream_seed = first.needs_stream_seed || second.needs_stream_seed;
  return kernel;
}

}  // namespace feedline
