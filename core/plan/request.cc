#include "core/plan/request.h"

#include <random>

#include "core/io/fingerprint.h"
#include "core/tensor/spec_proto.h"

namespace feedline {
namespace {

StatusOr<Selection> ReadSelection(const v1::StreamRequest& request) {
  const Selection selection = {request.has_epochs() ? request.epochs() : 1,
                               request.has_stride() ? request.stride() : 1, request.offset()};
  if (selection.epochs < kInfinite)
    return InvalidArgument("epochs is {}; use 0 or more, or -1 for ever", selection.epochs);
  if (selection.stride < 1) return InvalidArgument("stride is {}; use 1 or more", selection.stride);
  if (selection.offset < 0 || selection.offset >= selection.stride) {
    return InvalidArgument("offset is {}; use 0 to {}", selection.offset, selection.stride - 1);
  }
  if (request.lane() != 0)
    return InvalidArgument("lane is {}, but the pipeline has only lane 0", request.lane());
  return selection;
}

StatusOr<Share> ReadShare(const v1::StreamRequest& request, const Plan& plan) {
  const Share share = {request.rank(), request.has_world_size() ? request.world_size() : 1};
  if (share.world_size < 1)
    return InvalidArgument("world_size is {}; use 1 or more", share.world_size);
  if (share.rank < 0 || share.rank >= share.world_size) {
    return InvalidArgument("rank is {}; use 0 to {}", share.rank, share.world_size - 1);
  }
  using Distribute = tfcompat::DistributeOptions;
  const auto policy = plan.options.distribute_options().auto_shard_policy();
  if (!share.is_whole() && policy != Distribute::AUTO && policy != Distribute::DATA) {
    return Error(StatusCode::kUnimplemented,
                 "auto_shard_policy is {}; with several ranks, use AUTO or DATA",
                 Distribute::AutoShardPolicy_Name(policy));
  }
  return share;
}

StatusOr<ElementSpec> SlicedElement(ElementSpec element, Share share) {
  for (size_t i = 0; !share.is_whole() && i < element.leaves.size(); ++i) {
    PartialShape& shape = element.leaves[i].shape;
    if (shape.is_scalar()) {
      return InvalidArgument(
          "world_size is {}, but {} is a scalar, which ranks can't divide. Batch the pipeline",
          share.world_size, element.NameLeaf(i));
    }
    if (!shape.has_rank() || shape.dims()[0] == kUnknownSize) continue;
    shape =
        shape.WithoutFirst().WithFirst(share.End(shape.dims()[0]) - share.Begin(shape.dims()[0]));
  }
  return element;
}

StatusOr<int64_t> ChooseSeed(const v1::StreamRequest& request, const std::optional<Cursor>& cursor,
                             bool divided) {
  if (request.has_seed()) return request.seed();
  if (request.pipeline().has_seed()) return request.pipeline().seed();
  if (cursor) return cursor->identity.seed;
  if (divided) {
    return InvalidArgument(
        "the pipeline has an unseeded shuffle or random function, so each rank or daemon would "
        "draw "
        "its own order. Give them all one seed, on the stream or in the pipeline");
  }
  std::random_device device;
  return std::uniform_int_distribution<int64_t>()(device);
}

Status CheckSameStream(const StreamIdentity& saved, const StreamIdentity& now, const Plan& plan) {
  const auto refuse = [](const std::string& why) {
    return Error(StatusCode::kFailedPrecondition, "the cursor can't resume this stream: {}", why);
  };
  if (saved.spec_fingerprint != now.spec_fingerprint ||
      saved.data_fingerprints.size() != now.data_fingerprints.size()) {
    return refuse("it was saved for another pipeline. Only names and tuning may change");
  }
  for (size_t i = 0; i < now.data_fingerprints.size(); ++i) {
    const bool is_absent =
        saved.data_fingerprints[i] == kNoFiles || now.data_fingerprints[i] == kNoFiles;
    if (saved.data_fingerprints[i] == now.data_fingerprints[i] ||
        (is_absent && plan.file_sources[i].is_optional))
      continue;
    return refuse(fmt::format("the files of node \"{}\" have changed in name, size or content",
                              plan.file_sources[i].node));
  }
  if (saved.seed != now.seed)
    return refuse(fmt::format("it was saved with the seed {}, not {}", saved.seed, now.seed));
  return OkStatus();
}

}  // namespace

StatusOr<StreamSpec> ResolveRequest(const v1::StreamRequest& request, const DataRoots& roots,
                                    Plan& plan) {
  StreamSpec spec = {.root = plan.root,
                     .layout = plan.layout,
                     .identity = {plan.fingerprint},
                     .execution = plan.execution};
  FL_ASSIGN_OR_RETURN(spec.selection, ReadSelection(request));
  FL_ASSIGN_OR_RETURN(spec.share, ReadShare(request, plan));
  FL_ASSIGN_OR_RETURN(const ElementSpec element, SlicedElement(plan.element, spec.share));
  if (!request.cursor().empty()) {
    FL_ASSIGN_OR_RETURN(spec.cursor, ParseCursor(request.cursor()));
  }
  const bool divided = !spec.share.is_whole() || spec.selection.stride > 1;
  if (plan.needs_seed) {
    FL_ASSIGN_OR_RETURN(spec.identity.seed, ChooseSeed(request, spec.cursor, divided));
  }
  for (const Plan::FileSource& source : plan.file_sources) {
    spec.identity.data_fingerprints.push_back(FingerprintFiles(roots, source.files));
  }
  if (spec.cursor) FL_RETURN_IF_ERROR(CheckSameStream(spec.cursor->identity, spec.identity, plan));

  // The pieces of a divided stream are joined by their order.
  spec.execution.deterministic = spec.execution.deterministic || divided;
  plan.description.mutable_execution()->set_deterministic(spec.execution.deterministic);
  *plan.description.mutable_element_spec() = ToProto(element);
  return spec;
}

}  // namespace feedline
