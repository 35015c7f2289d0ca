#include "core/formats/audio/sound_file.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/base/module.h"
#include "core/formats/audio/audio_module.h"

namespace feedline {
namespace {

// A decoder with endless memory is started afresh for each stretch of this many seconds, also in a
// pass over the whole file. So a stretch has the same bits wherever the pass began.
constexpr int64_t kStretchSeconds = 30;
// How far before its stretch such a decoder starts. Opus asks for 80 ms.
constexpr int64_t kRunUpSeconds = 2;

class SoundFileReader final : public AudioReader {
 public:
  SoundFileReader(const SoundFileLibrary& library, std::string_view bytes, LibraryObject file,
                  const SoundFileInfo& info, const SoundFileFacts& facts,
                  std::shared_ptr<const void> charge)
      : AudioReader({info.sample_rate, info.channels, info.samples}),
        library_(library),
        bytes_(bytes),
        file_(std::move(file)),
        info_(info),
        facts_(facts),
        stretch_(facts.has_endless_memory ? kStretchSeconds * info.sample_rate : kInt64Max),
        charge_(std::move(charge)) {}

  StatusOr<int64_t> StartNear(int64_t sample) override {
    if (facts_.has_endless_memory) {
      // If an Opus stream does not count its time from 0, only a seek drops its encoder's delay.
      if (sample < stretch_ && !library_.seek(file_.get(), 0)) return Damaged();
      return position_ = sample - sample % stretch_;
    }
    sample = std::min(sample, info_.samples - facts_.unseekable_samples);
    if (sample <= 0 || !info_.is_seekable) return 0;
    if (!library_.seek(file_.get(), sample)) return Damaged();
    return position_ = sample;
  }

  Status Read(int64_t count, float* out) override {
    while (count > 0) {
      if (position_ > 0 && position_ % stretch_ == 0) FL_RETURN_IF_ERROR(StartStretch());
      const int64_t part = std::min(count, stretch_ - position_ % stretch_);
      if (!library_.read(file_.get(), part, out)) return Damaged();
      float* const end = out + part * info_.channels;
      if (info_.holds_floats && !std::all_of(out, end, [](float x) { return std::isfinite(x); }))
        return BadData("the {} has samples that are infinite or not a number", facts_.name);
      position_ += part;
      count -= part;
      out = end;
    }
    return OkStatus();
  }

 private:
  Status StartStretch() {
    SoundFileInfo same;
    file_.reset();
    file_ = library_.open(bytes_, same);
    if (file_ == nullptr ||
        !library_.seek(file_.get(), position_ - kRunUpSeconds * info_.sample_rate))
      return Damaged();
    // Opus's sample rates are all multiples of this.
    constexpr int64_t kPart = 100;
    std::vector<float> dropped(kPart * info_.channels);
    for (int64_t left = kRunUpSeconds * info_.sample_rate; left > 0; left -= kPart) {
      if (!library_.read(file_.get(), kPart, dropped.data())) return Damaged();
    }
    return OkStatus();
  }

  Status Damaged() const {
    return DataLoss("the {} is damaged: its {} samples can't all be decoded", facts_.name,
                    info_.samples);
  }

  const SoundFileLibrary& library_;
  const std::string_view bytes_;
  LibraryObject file_;
  const SoundFileInfo info_;
  const SoundFileFacts facts_;
  const int64_t stretch_;
  const std::shared_ptr<const void> charge_;
  int64_t position_ = 0;
};

}  // namespace

OpenedReader OpenWithLibsndfile(std::string_view bytes, const SoundFileFacts& facts,
                                Allocator& memory) {
  static const auto& symbol = *new StatusOr<void*>(FindInModule("audio", "kFeedlineSoundFile"));
  FL_RETURN_IF_ERROR(symbol.status());
  const auto& library = *static_cast<const SoundFileLibrary*>(*symbol);
  FL_ASSIGN_OR_RETURN(auto charge, memory.Reserve(facts.working_bytes));
  SoundFileInfo info;
  LibraryObject file = library.open(bytes, info);
  if (file == nullptr) return DataLoss("the {} is damaged: its header can't be read", facts.name);
  if (info.samples > facts.max_samples) {
    return DataLoss("the {} is damaged: its {} bytes can't hold the {} samples that it declares",
                    facts.name, bytes.size(), info.samples);
  }
  return std::make_unique<SoundFileReader>(library, bytes, std::move(file), info, facts,
                                           std::move(charge));
}

}  // namespace feedline
