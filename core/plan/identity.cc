#include "core/plan/identity.h"

#include <algorithm>

#include "core/base/hash.h"

namespace feedline {
namespace {

// Both are divided among the sources, and both are part of the cursor format.
constexpr int64_t kSampleBytes = 6 << 20;
constexpr size_t kFileDigests = 32;

Status Refusal(const std::string& why) {
  return Error(StatusCode::kFailedPrecondition, "the cursor can't resume this stream: {}", why);
}

Status AnotherPipeline(const std::string& saved, const SpecFingerprint& now) {
  const size_t same =
      std::mismatch(saved.begin(), saved.end(), now.digests.begin(), now.digests.end()).first -
      saved.begin();
  std::string where;
  if (same < now.names.size() && !saved.empty()) {
    where = fmt::format(", which {} node \"{}\"",
                        same < saved.size() ? "differs at" : "ends before", now.names[same]);
  } else if (same < saved.size()) {
    where = ", which has more nodes";
  }
  return Refusal(
      fmt::format("it was saved for another pipeline{}. Only names may change, and tuning that "
                  "leaves the order as it is",
                  where));
}

// A source that the stream can do without counts as absent while its store is down.
StatusOr<DataFingerprint> Fingerprint(const Plan::FileSource& source, const DataRoots& roots,
                                      int64_t budget_bytes, size_t max_digests) {
  DataFingerprint print = FingerprintFiles(roots, source.files, budget_bytes, max_digests);
  if (print.failure.ok()) return print;
  if (!source.is_optional) return At(fmt::format("node \"{}\"", source.node), print.failure);
  print.content = DataFingerprint::kNoFiles;
  return print;
}

}  // namespace

StatusOr<StreamIdentity> Identify(const Plan& plan, const DataRoots& roots) {
  StreamIdentity identity = {plan.fingerprint.hash, plan.fingerprint.digests, plan.division.Name()};
  for (const Plan::FileSource& source : plan.file_sources) {
    FL_ASSIGN_OR_RETURN(identity.data.emplace_back(),
                        Fingerprint(source, roots, kSampleBytes / std::ssize(plan.file_sources),
                                    kFileDigests / plan.file_sources.size()));
  }
  return identity;
}

uint64_t SummarizeData(const Plan& plan, const StreamIdentity& identity) {
  uint64_t hash = 0;
  for (size_t i = 0; i < identity.data.size(); ++i) {
    if (!plan.file_sources[i].is_optional) hash = Mix(hash, identity.data[i].content);
  }
  return hash;
}

uint64_t LocationOf(const Plan& plan) {
  uint64_t hash = 0;
  for (const Plan::FileSource& source : plan.file_sources) {
    for (const std::string& path : source.files) hash = Hash(path, hash);
  }
  return hash;
}

Status CheckSameStream(const Cursor& cursor, const StreamIdentity& now, const Plan& plan,
                       const DataRoots& roots) {
  const StreamIdentity& saved = cursor.identity;
  if (saved.part != now.part) {
    const auto named = [](const std::string& part) {
      return part.empty() ? "the whole pipeline" : Printable(part, 200);
    };
    return Refusal(fmt::format("it was saved for {}, not {}", named(saved.part), named(now.part)));
  }
  const bool is_first_version = cursor.version == 1;
  const size_t sources =
      std::count_if(plan.file_sources.begin(), plan.file_sources.end(),
                    [&](const auto& source) { return !is_first_version || !source.is_guessed; });
  if (saved.spec_fingerprint != now.spec_fingerprint || saved.data.size() != sources)
    return AnotherPipeline(saved.node_digests, plan.fingerprint);

  for (size_t i = 0; i < sources; ++i) {
    const Plan::FileSource& source = plan.file_sources[i];
    const uint64_t before = saved.data[i].content;
    FL_ASSIGN_OR_RETURN(const DataFingerprint print,
                        is_first_version ? Fingerprint(source, roots, 0, 0) : now.data[i]);
    const uint64_t after = print.content;
    const bool is_absent =
        before == DataFingerprint::kNoFiles || after == DataFingerprint::kNoFiles;
    if (before == after || (is_absent && source.is_optional)) continue;
    return Refusal(fmt::format(
        "the files of node \"{}\" have changed{}", source.node,
        is_first_version ? "" : ": " + DescribeChange(saved.data[i], now.data[i], source.files)));
  }
  if (saved.seed != now.seed)
    return Refusal(fmt::format("it was saved with the seed {}, not {}", saved.seed, now.seed));
  return OkStatus();
}

}  // namespace feedline
