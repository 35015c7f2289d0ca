// Mixup and cutmix. As in torchvision, there is one draw for the whole batch, and each image is
// mixed with the previous one.
#include <algorithm>
#include <cmath>

#include "core/kernels/image/images.h"
#include "core/tensor/indices.h"

namespace feedline {
namespace {

double BetaDraw(double alpha, Draws& draws) {
  const double own = draws.LogOfGamma(alpha);
  return 1 / (1 + std::exp(draws.LogOfGamma(alpha) - own));
}

// The patch's centre can be anywhere in the image, so the image's edges may cut the patch.
Box DrawPatch(const ImageAxes& image, double own_share, Draws& draws) {
  const auto span = [&](int64_t size) {
    const int64_t centre = draws.Below(size);
    const auto half =
        static_cast<int64_t>(std::sqrt(1 - own_share) / 2 * static_cast<double>(size));
    const int64_t begin = std::max<int64_t>(centre - half, 0);
    return Range{begin, std::min(centre + half, size) - begin};
  };
  const Range lines = span(image.height);
  const Range columns = span(image.width);
  return {lines.begin, columns.begin, lines.size, columns.size};
}

template <typename T>
void Blend(std::span<T> own, const T* other, double own_share, T* __restrict out) {
  using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;
  const auto share = static_cast<Real>(own_share);
  const auto rest = static_cast<Real>(1 - own_share);
  for (size_t i = 0; i < own.size(); ++i) {
    const Real value = Convert<Real>(own[i]) * share + Convert<Real>(other[i]) * rest;
    if constexpr (std::is_integral_v<T>) {
      out[i] = static_cast<int>(value + 0.5F);  // NOLINT(bugprone-incorrect-roundings): it is >= 0.
    } else {
      out[i] = Convert<T>(value);
    }
  }
}

// A view of `row` that has one row for each item of the batch.
Column ItemsIn(const Column& column, int64_t row) {
  return column.Row(row).Relabeled(Layout(column.shape(row)[0], WithoutFirst(column.shape(row))));
}

int64_t Partner(int64_t item, int64_t items) { return (item + items - 1) % items; }

// Mixup works value by value, so only cutmix needs to know where the channels are.
Channels ChannelsOf(const v1::MixImages& spec) {
  return spec.cutmix_alpha() == 0 ? Channels::kAnywhere : ChannelsFor(spec.channels_first());
}

Status CheckShapes(const v1::MixImages& spec, const PartialShape& images,
                   const PartialShape& labels, DType label_dtype) {
  if (!images.IsCompatibleWith(PartialShape::OfRank(4)))
    return BadData("it takes a batch of images, not the shape {}", images.ToString());
  if (images.has_rank()) FL_RETURN_IF_ERROR(CheckChannels(ChannelsOf(spec), images.dims()));
  PartialShape expected({images.has_rank() ? images.dims()[0] : kUnknownSize});
  if (IsFloat(label_dtype)) expected = expected.WithLast(spec.num_classes());
  if (labels.IsCompatibleWith(expected)) return OkStatus();
  return BadData("{} labels must have the shape {}, not {}", NameOf(label_dtype),
                 expected.ToString(), labels.ToString());
}

struct Mixer {
  StatusOr<Columns> operator()(const Call& call) const {
    const Column& images = call.inputs[0];
    const Column& labels = call.inputs[1];
    FL_RETURN_IF_ERROR(CheckShapes(spec, PartialShape(images.shape(0)),
                                   PartialShape(labels.shape(0)), labels.dtype()));
    FL_ASSIGN_OR_RETURN(const Column mixed, call.Allocate(images.dtype(), images.shape(0)));
    FL_ASSIGN_OR_RETURN(const Column shares,
                        call.Allocate(DType::kFloat32, {images.shape(0)[0], spec.num_classes()}));
    for (int64_t row = 0; row < call.rows; ++row) {
      Draws draws(ImageCall(call, row, 0), SeedOf(spec));
      const double own_share = MixPixels(ItemsIn(images, row), draws, ItemsIn(mixed, row));
      FL_RETURN_IF_ERROR(MixLabels(ItemsIn(labels, row), own_share, ItemsIn(shares, row)));
    }
    return Columns{mixed, shares};
  }

  // Returns the fraction of each result that comes from the image itself, and not from its partner.
  double MixPixels(const Column& in, Draws& draws, const Column& out) const {
    const bool mixes = draws.Chance(spec.probability()) && in.layout().total() > 0;
    const bool cuts = spec.cutmix_alpha() > 0 &&
                      (spec.mixup_alpha() == 0 || draws.Chance(spec.cutmix_probability()));
    if (mixes && !cuts) {
      const double own_share = BetaDraw(spec.mixup_alpha(), draws);
      VisitPixelType(in.dtype(), [&]<typename T>(T) {
        for (int64_t i = 0; i < in.rows(); ++i)
          Blend(in.values<T>(i), in.data<T>(Partner(i, in.rows())), own_share, out.data<T>(i));
      });
      return own_share;
    }
    std::copy(in.bytes(), in.bytes(in.rows()), out.bytes());
    if (!mixes) return 1;
    const ImageAxes axes(in.shape(0), spec.channels_first());
    const Box patch = DrawPatch(axes, BetaDraw(spec.cutmix_alpha(), draws), draws);
    const int64_t width = SizeOf(in.dtype());
    for (int64_t i = 0; i < in.rows(); ++i) {
      axes.ForEachRun(patch, [&](int64_t first, int64_t count) {
        std::copy_n(in.bytes(Partner(i, in.rows())) + first * width, count * width,
                    out.bytes(i) + first * width);
      });
    }
    return 1 - static_cast<double>(patch.height * patch.width) /
                   static_cast<double>(axes.height * axes.width);
  }

  Status MixLabels(const Column& labels, double own_share, const Column& out) const {
    const double smoothing = spec.label_smoothing();
    std::fill_n(out.data<float>(), out.layout().total(),
                static_cast<float>(smoothing / spec.num_classes()));
    for (int64_t i = 0; i < labels.rows(); ++i) {
      const std::span<float> shares = out.values<float>(i);
      FL_RETURN_IF_ERROR(AddLabel(labels, i, own_share * (1 - smoothing), shares));
      FL_RETURN_IF_ERROR(
          AddLabel(labels, Partner(i, labels.rows()), (1 - own_share) * (1 - smoothing), shares));
    }
    return OkStatus();
  }

  static Status AddLabel(const Column& labels, int64_t item, double weight,
                         std::span<float> shares) {
    if (IsFloat(labels.dtype())) {
      VisitPixelType(labels.dtype(), [&]<typename T>(T) {
        const T* given = labels.data<T>(item);
        for (float& share : shares) share += static_cast<float>(weight * Convert<double>(*given++));
      });
      return OkStatus();
    }
    const int64_t label = IntegerAt(labels, item);
    if (label < 0 || label >= std::ssize(shares))
      return BadData("a label is {}, but num_classes is {}", label, shares.size());
    shares[label] += static_cast<float>(weight);
    return OkStatus();
  }

  // The spec, with its defaults filled in.
  v1::MixImages spec;
};

StatusOr<Kernel> BuildMixImages(const v1::MixImages& given, KernelContext& context) {
  FL_RETURN_IF_ERROR(context.ExpectOperands(2));
  const Operand& images = context.operands[0];
  FL_RETURN_IF_ERROR(ExpectPixels(images.dtype, Pixels::kUInt8OrFloat));
  const Operand& labels = context.operands[1];
  v1::MixImages spec = given;
  if (!spec.has_probability()) spec.set_probability(1);
  if (!spec.has_cutmix_probability()) spec.set_cutmix_probability(0.5);
  constexpr Interval kAlphas = {1e-6, 1e6};
  if (spec.mixup_alpha() == 0 && spec.cutmix_alpha() == 0)
    return BadSpec("mixup_alpha and cutmix_alpha are both 0; set one");
  if (spec.mixup_alpha() != 0)
    FL_RETURN_IF_ERROR(CheckWithin("mixup_alpha", spec.mixup_alpha(), kAlphas));
  if (spec.cutmix_alpha() != 0)
    FL_RETURN_IF_ERROR(CheckWithin("cutmix_alpha", spec.cutmix_alpha(), kAlphas));
  FL_RETURN_IF_ERROR(CheckWithin("num_classes", spec.num_classes(), {1, 1e8}));
  FL_RETURN_IF_ERROR(CheckWithin("probability", spec.probability(), kFractions));
  FL_RETURN_IF_ERROR(CheckWithin("cutmix_probability", spec.cutmix_probability(), kFractions));
  FL_RETURN_IF_ERROR(CheckWithin("label_smoothing", spec.label_smoothing(), kFractions));
  if (!IsNumber(labels.dtype))
    return BadSpec("labels must be numbers, not {}", NameOf(labels.dtype));
  FL_RETURN_IF_ERROR(CheckShapes(spec, images.shape, labels.shape, labels.dtype));
  FL_RETURN_IF_ERROR(CheckChannels(ChannelsOf(spec), images));

  const PartialShape shape = images.shape.MergedWith(PartialShape::OfRank(4));
  const PartialShape shares({shape.dims()[0], spec.num_classes()});
  LeafSpec mixed = LeafSpec::Dense(images.dtype, shape);
  mixed.hints.has_channels_first =
      ChannelsOf(spec) == Channels::kFirst || images.leaf.hints.has_channels_first;
  return Kernel{
      .results = {{"images", mixed}, {"labels", LeafSpec::Dense(DType::kFloat32, shares)}},
      .run = Mixer{spec},
      .random = true,
      .needs_stream_seed = !spec.has_seed(),
      .costly = true};
}

FL_REGISTER(Kernels::Add(BuildMixImages));

}  // namespace
}  // namespace feedline
