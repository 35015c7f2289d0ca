// libsndfile, reading from memory.
#include <sndfile.h>

#include <algorithm>
#include <cstdio>

#include "core/formats/audio/audio_module.h"

namespace feedline {
namespace {

struct MemoryFile {
  static MemoryFile& Of(void* self) { return *static_cast<MemoryFile*>(self); }

  static sf_count_t Size(void* self) { return std::ssize(Of(self).bytes); }
  static sf_count_t Tell(void* self) { return Of(self).offset; }

  static sf_count_t Seek(sf_count_t offset, int from, void* self) {
    const sf_count_t base = from == SEEK_CUR ? Tell(self) : from == SEEK_END ? Size(self) : 0;
    sf_count_t target = 0;
    if (__builtin_add_overflow(base, offset, &target) || target < 0) return -1;
    return Of(self).offset = target;
  }

  static sf_count_t Read(void* out, sf_count_t count, void* self) {
    MemoryFile& file = Of(self);
    if (count <= 0 || file.offset >= Size(self)) return 0;
    const auto size =
        static_cast<sf_count_t>(file.bytes.copy(static_cast<char*>(out), count, file.offset));
    file.offset += size;
    return size;
  }

  std::string_view bytes;
  sf_count_t offset = 0;
  std::unique_ptr<SNDFILE, decltype(&sf_close)> handle = {nullptr, sf_close};
};

LibraryObject OpenSoundFile(std::string_view bytes, SoundFileInfo& info) {
  LibraryObject object(new MemoryFile{bytes}, [](void* self) { delete &MemoryFile::Of(self); });
  MemoryFile& file = MemoryFile::Of(object.get());
  SF_VIRTUAL_IO io = {MemoryFile::Size, MemoryFile::Seek, MemoryFile::Read, nullptr,
                      MemoryFile::Tell};
  SF_INFO found = {};
  // The reason for a failure is in a global, which another thread may overwrite.
  file.handle.reset(sf_open_virtual(&io, SFM_READ, &found, &file));
  if (file.handle == nullptr) object.reset();
  const int encoding = found.format & SF_FORMAT_SUBMASK;
  info = {
      found.samplerate, found.channels, found.frames, found.seekable != 0,
      encoding == SF_FORMAT_FLOAT || encoding == SF_FORMAT_DOUBLE || encoding == SF_FORMAT_VORBIS};
  return object;
}

bool SeekSoundFile(void* file, int64_t sample) {
  return sf_seek(MemoryFile::Of(file).handle.get(), sample, SEEK_SET) == sample;
}

bool ReadSoundFile(void* file, int64_t count, float* out) {
  SNDFILE* const handle = MemoryFile::Of(file).handle.get();
  return sf_readf_float(handle, out, count) == count && sf_error(handle) == SF_ERR_NO_ERROR;
}

}  // namespace

const SoundFileLibrary kFeedlineSoundFile = {OpenSoundFile, SeekSoundFile, ReadSoundFile};

}  // namespace feedline
