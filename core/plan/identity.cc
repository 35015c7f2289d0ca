#include "core/plan/identity.h"

#include <algorithm>
#include <set>

#include "core/base/hash.h"
#include "core/plan/history/matching.h"

namespace feedline {
namespace {

using Kind = DataSource::Kind;

// The starting value of the header's data fingerprint. It makes a fleet see a difference from
// daemons of release 0.1, even for a pipeline with no files.
constexpr uint64_t kFirstSummary = 3;

Status Refusal(const std::string& why) {
  return FailedPrecondition("the cursor can't resume this stream: {}", why);
}

// Resources for reading that is done before the stream exists.
struct Scratch {
  Scratch(const Plan& plan, Runtime& runtime)
      : statistics(plan.layout.nodes, plan.layout.choices),
        resources{std::make_shared<MemoryBudget>(runtime.settings.stream_memory_limit,
                                                 "stream-memory-limit", runtime.memory),
                  /*seed=*/0, statistics, runtime.cache} {}

  Statistics statistics;
  StreamResources resources;
};

// The sources that a cursor has fingerprints of. `is_old` means a cursor of version 2.
std::vector<const DataSource*> SourcesIn(const PlanEra& era, bool is_old) {
  std::vector<const DataSource*> sources;
  for (const DataSource& source : era.data_sources.files) {
    if (source.kind != (is_old ? Kind::kComputed : Kind::kGuessed)) sources.push_back(&source);
  }
  return sources;
}

// A source that the stream can do without counts as absent while its storage is down.
StatusOr<DataFingerprint> OrAbsent(const DataSource& source, StatusOr<DataFingerprint> print) {
  if (print.ok()) return print;
  if (source.is_optional) return DataFingerprint();
  return At(fmt::format("node \"{}\"", source.node), print.status());
}

// Marks paths outside the data roots as missing. Such a string may not be a path at all, and if it
// is, the stream fails when it gets there.
void MarkMissingOutsideRoots(const DataRoots& roots, Manifest& manifest) {
  for (Manifest::Entry& file : manifest.files) {
    if (!roots.CheckInside(file.path).ok()) file.size = FileStatus::kMissing;
  }
}

Status AddComputedSource(Plan& plan, int64_t era, const DataRoots& roots, Runtime& runtime) {
  DataSources& sources = plan.eras[era].data_sources;
  if (sources.path_finders.empty()) return OkStatus();
  Scratch scratch(plan, runtime);
  FL_ASSIGN_OR_RETURN(std::vector<std::string> paths,
                      ComputePaths(sources.path_finders, plan.layout, era, scratch.resources));
  std::set<std::string_view> listed;
  for (const DataSource* source : SourcesIn(plan.eras[era], /*is_old=*/false)) {
    for (const Manifest::Entry& file : source->manifest->files) listed.insert(file.path);
  }
  std::erase_if(paths, [&](const std::string& path) {
    return listed.contains(path) || !roots.CheckInside(path).ok();
  });
  if (paths.empty()) return OkStatus();
  const auto manifest = std::make_shared<Manifest>(Manifest::Of(paths));
  manifest->InspectRest(roots);
  sources.files.push_back(
      {.node = sources.path_finders[0].node, .manifest = manifest, .kind = Kind::kComputed});
  return OkStatus();
}

// Fills in the era's `data`.
Status FingerprintEra(Plan& plan, int64_t number, const DataRoots& roots, Runtime& runtime) {
  PlanEra& era = plan.eras[number];
  for (DataSource& source : era.data_sources.files) {
    if (source.kind == Kind::kListed) source.manifest->InspectRest(roots);
    if (source.first_files.value_or(kInt64Max) >= std::ssize(source.manifest->files)) continue;
    source.manifest = std::make_shared<Manifest>(*source.manifest);
    source.manifest->files.resize(*source.first_files);
  }
  // Lanes compute different paths, which must not change how their listed files are sampled.
  const int64_t listed = std::max<int64_t>(std::ssize(SourcesIn(era, /*is_old=*/false)), 1);
  FL_RETURN_IF_ERROR(AddComputedSource(plan, number, roots, runtime));
  for (const DataSource* source : SourcesIn(era, /*is_old=*/false)) {
    FL_ASSIGN_OR_RETURN(
        era.data.emplace_back(),
        OrAbsent(*source, FingerprintFiles(roots, *source->manifest, listed, runtime.cache)));
    uint64_t& content = era.data.back().content;
    const bool is_absent = source->is_optional && content == DataFingerprint::kNoFiles;
    if (source->annotations_hash != 0 && !is_absent)
      content = Mix(content, source->annotations_hash);
  }
  return OkStatus();
}

// For Change::data_before.
uint64_t HashData(const PlanEra& era) {
  uint64_t hash = 0;
  for (size_t i = 0; const DataSource* source : SourcesIn(era, /*is_old=*/false)) {
    const DataFingerprint& print = era.data[i++];
    if (!source->is_optional && source->kind == Kind::kListed) hash = Mix(hash, print.content);
  }
  return hash;
}

Status CheckSameSpec(const Cursor& cursor, const SpecFingerprint& print, const Plan& plan) {
  if (cursor.identity.spec_fingerprint == print.hash) return OkStatus();
  const std::string& saved = cursor.identity.node_digests;
  const size_t same = std::ranges::mismatch(saved, print.digests).in1 - saved.begin();
  // A cursor of version 2 tells only where the first difference is.
  const bool is_edit = cursor.version > 2 ? cursor.identity.order_fingerprint == print.order_hash
                                          : saved.size() == print.digests.size() &&
                                                same < saved.size() && print.has_values_only[same];
  if (is_edit && plan.rules.allows_changes) return OkStatus();
  std::string where;
  if (same < print.names.size() && !saved.empty()) {
    where = fmt::format(", which {} node \"{}\"",
                        same < saved.size() ? "differs at" : "ends before", print.names[same]);
  } else if (same < saved.size()) {
    where = ", which has more nodes";
  }
  if (!plan.history.is_changing) return AnotherPipeline(where);
  return CannotCarry(
      fmt::format("it was saved for another pipeline{}. Only maps, names, tuning, a mix's weights "
                  "and inputs, a "
                  "source's last files, a batch's size and a packed row's length may change",
                  where));
}

Status CheckSameData(const Cursor& cursor, const PlanEra& era, const DataRoots& roots) {
  const bool is_old = cursor.version < 3;
  const std::vector<const DataSource*> sources = SourcesIn(era, is_old);
  const std::vector<DataFingerprint>& saved = cursor.identity.data;
  if (saved.size() != sources.size()) return Refusal("it was saved for other files");
  for (size_t i = 0; i < sources.size(); ++i) {
    const DataSource& source = *sources[i];
    if (source.kind == Kind::kGuessed) MarkMissingOutsideRoots(roots, *source.manifest);
    FL_ASSIGN_OR_RETURN(const DataFingerprint print,
                        is_old ? OrAbsent(source, FingerprintForVersion2(roots, *source.manifest,
                                                                         std::ssize(sources)))
                               : era.data[i]);
    const bool is_absent =
        saved[i].content == DataFingerprint::kNoFiles || print.content == DataFingerprint::kNoFiles;
    if (saved[i].Matches(print) || (is_absent && source.is_optional)) continue;
    std::string_view advice;
    if (is_old && saved[i].files > print.files) {
      advice =
          ". Release 0.1 also gave a file again where patterns or links overlap, and took "
          "brackets in a folder's name for a wildcard. To carry over such a stream, list its "
          "files one by one, with copies in place of the links";
    } else if (source.annotations_hash != 0) {
      advice = ". The annotations count too";
    } else if (source.first_files) {
      advice =
          ". New files must come after the old ones: name them so, or put a pattern for just the "
          "old ones first";
    } else if (saved[i].files < print.files) {
      advice = ". To go on with files that were appended, resume with allow_changes=True";
    }
    return Refusal(fmt::format("the files of node \"{}\" have changed: {}{}", source.node,
                               DescribeChange(saved[i], print, *source.manifest), advice));
  }
  return OkStatus();
}

Status CheckSameLayouts(const Cursor& cursor, const Plan& plan, Runtime& runtime) {
  Scratch scratch(plan, runtime);
  const std::vector<LayoutCheck>& checks = plan.data_sources.layouts;
  // It may have those of inputs that have been removed.
  if (cursor.layouts.size() > checks.size() && plan.history.changes.empty()) return DamagedCursor();
  for (const SourceLayout& layout : cursor.layouts) {
    // The sources of alternative branches have one key, so the log can't tell them apart.
    if (std::ranges::count(checks, layout.key, &LayoutCheck::key) != 1) continue;
    const LayoutCheck& check = *std::ranges::find(checks, layout.key, &LayoutCheck::key);
    const Status status = check.run(layout, scratch.resources);
    if (status.ok() || (check.is_optional && !absl::IsAborted(status))) continue;
    if (!absl::IsAborted(status)) return At(fmt::format("node \"{}\"", check.node), status);
    return Refusal(
        fmt::format("the files of node \"{}\" have changed: {}", check.node, MessageOf(status)));
  }
  return OkStatus();
}

}  // namespace

StatusOr<StreamIdentity> Identify(Plan& plan, const DataRoots& roots, Runtime& runtime) {
  for (const DataSource& source : plan.data_sources.files) {
    if (source.kind != Kind::kListed) continue;
    source.manifest->InspectRest(roots);
    source.manifest->OpenCounts(runtime.cache);
  }
  History& history = plan.history;
  for (const auto& era : plan.eras)
    FL_RETURN_IF_ERROR(FingerprintEra(plan, era.first, roots, runtime));
  if (history.is_changing)
    history.changes.back().data_before = HashData(plan.eras[history.era() - 1]);
  const SpecFingerprint& spec = plan.latest().fingerprint;
  return StreamIdentity{.spec_fingerprint = spec.hash,
                        .node_digests = spec.digests,
                        .part = plan.partitioning.Name(),
                        .data = plan.latest().data,
                        .order_fingerprint = spec.order_hash,
                        .variant = spec.variant,
                        .code_fingerprint = spec.code,
                        .min_batch_size = spec.min_batch_size,
                        .has_old_cursor = plan.rules.has_old_cursor && !plan.rules.allows_changes,
                        .changes = history.changes,
                        .outline = history.outline,
                        .edited_at = history.edited_at};
}

Rules RulesOf(const v1::StreamRequest& request) {
  const StatusOr<Cursor> cursor = ParseCursor(request.cursor());
  if (!cursor.ok()) return {};
  return {.has_old_cursor = cursor->identity.has_old_cursor,
          .allows_changes = request.allow_changes(),
          .saved_min_size = cursor->identity.min_batch_size};
}

void Summarize(const Plan& plan, const StreamIdentity& identity, v1::StreamHeader& header) {
  uint64_t data = Mix(kFirstSummary, identity.code_fingerprint);
  uint64_t content = 0;
  bool has_objects = false;
  const std::vector<const DataSource*> sources = SourcesIn(plan.latest(), /*is_old=*/false);
  for (size_t i = 0; i < sources.size(); ++i) {
    const bool is_own = sources[i]->kind == Kind::kComputed && !identity.part.empty();
    if (sources[i]->is_optional || is_own) continue;
    data = Mix(data, identity.data[i].content);
    content = Mix(content, identity.data[i].local_content);
    has_objects = has_objects || identity.data[i].local_content == 0;
  }
  header.set_data_fingerprint(data);
  header.set_content_fingerprint(has_objects ? 0 : content);
  header.set_spec_fingerprint(identity.spec_fingerprint);
  header.set_seed(identity.seed);
  header.set_ignores_seed(!plan.needs_seed);
}

uint64_t LocationOf(const Plan& plan) {
  uint64_t hash = 0;
  for (const DataSource& source : plan.data_sources.files) {
    for (const Manifest::Entry& file : source.manifest->files) hash = Hash(file.path, hash);
  }
  return hash;
}

Status CheckSameStream(const Cursor& cursor, StreamIdentity& now, const Plan& plan,
                       const DataRoots& roots, Runtime& runtime) {
  const StreamIdentity& saved = cursor.identity;
  if (saved.part != now.part) {
    const auto named = [](const std::string& part) {
      return part.empty() ? "the whole pipeline" : Printable(part, 200);
    };
    return Refusal(fmt::format("it was saved for {}, not {}", named(saved.part), named(now.part)));
  }
  const PlanEra& then = plan.eras.at(std::ssize(saved.changes));
  FL_RETURN_IF_ERROR(CheckSameSpec(cursor, then.fingerprint, plan));
  FL_RETURN_IF_ERROR(CheckSameData(cursor, then, roots));
  for (const auto& [number, era] : plan.eras) {
    if (number >= std::ssize(saved.changes) || saved.changes[number].data_before == HashData(era))
      continue;
    return Refusal(fmt::format(
        "it goes back to files that the stream read before step {}, and they have changed",
        saved.changes[number].next_index));
  }
  if (cursor.version > 2 && saved.variant != then.fingerprint.variant)
    return Refusal("it was saved with another relative_to, same_in_lanes or newline");
  if (plan.history.is_changing && std::ssize(cursor.winners) != plan.layout.choices)
    return CannotCarry("an input that is added has a choose_fastest");
  const bool has_other_code =
      saved.code_fingerprint != 0 && saved.code_fingerprint != then.fingerprint.code;
  if (has_other_code || saved.spec_fingerprint != then.fingerprint.hash)
    now.edited_at = cursor.consumed.next_index;
  if (has_other_code && !plan.rules.allows_changes) {
    return Refusal(
        "the code of a Python function has changed, or a file that it declares. If that is "
        "deliberate, resume with allow_changes=True");
  }
  // A change may bring the stream's first need of a seed.
  if (saved.seed != now.seed && (saved.seed != 0 || then.needs_seed || !plan.history.is_changing))
    return Refusal(fmt::format("it was saved with the seed {}, not {}. Give the stream that seed",
                               saved.seed, now.seed));
  return CheckSameLayouts(cursor, plan, runtime);
}

}  // namespace feedline
