#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "core/io/file.h"

struct z_stream_s;

namespace feedline {

// Decompresses a gzip or zlib file from start to end. Several members read as one.
class Inflater {
 public:
  Inflater(File file, bool is_gzip);
  ~Inflater();

  // Returns fewer than `count` bytes only once done().
  int64_t Read(char* out, int64_t count);

  bool done() const { return done_; }
  // An error if the file ended in damage, or too early.
  const Status& status() const { return status_; }

 private:
  void Step();
  void Finish(Status status);
  Status Damaged(std::string_view problem, std::string_view advice) const;

  File file_;
  const bool is_gzip_;
  std::unique_ptr<z_stream_s> stream_;
  std::vector<char> input_;
  int64_t file_offset_ = 0;
  bool between_members_ = false;
  bool done_ = false;
  Status status_;
};

}  // namespace feedline
