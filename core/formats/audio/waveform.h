#pragma once

#include "core/formats/audio/recording.h"
#include "core/formats/audio/resampler.h"

namespace feedline {

// Gives the sink its samples of the resampled recording: those of each channel, or with `mixes`
// their mean. The reader must not have been started.
Status ReadWaveform(AudioReader& reader, const Resampler& resampler, bool mixes, SampleSink sink,
                    Allocator& memory);

}  // namespace feedline
