// Reads just enough of a packet's headers to know how its frame depends on others. A container's
// marks don't tell that, and some containers have none.
//
// A packet of H.264 or HEVC is a series of *units*, each after its size. A unit is a slice of the
// frame, a parameter set, which later packets may rely on, or a message about the frame.
#pragma once

#include <string>
#include <string_view>

#include "core/base/status.h"
#include "core/formats/video/video_module.h"

namespace feedline {

struct PacketTraits {
  // The decoder gives a frame for it. VP9 has frames that are only referred to.
  bool gives_frame = false;
  bool is_intra = false;
  // Decoding can start here.
  bool is_key = false;
  // A key frame that no later frame looks back past.
  bool is_closed = false;
  // Right after a key frame, it may be a *leading* frame: one that is shown before the key frame,
  // and needs frames from before it. HEVC says for certain. In H.264 it is any B-frame.
  bool may_lead = false;
  // No other frame of its temporal layer or a lower one refers to it.
  bool is_unreferenced = false;
  uint8_t temporal_layer = 0;
  // How many bytes the size of each unit takes. 0 for VP9.
  uint8_t size_bytes = 0;
};

// `configuration` is the codec's record that is in force. Fails if the packet is malformed.
StatusOr<PacketTraits> ReadPacketTraits(VideoCodec codec, std::string_view configuration,
                                        std::string_view packet);

// Both take a packet whose traits have been read. The first appends what the decoder needs for the
// packet's frame, and the second only what it needs for later frames if this one is passed over.
void AppendPacket(VideoCodec codec, const PacketTraits& traits, std::string_view packet,
                  std::string& out);
void AppendParameters(VideoCodec codec, const PacketTraits& traits, std::string_view packet,
                      std::string& out);

}  // namespace feedline
