// Lets Arrow read a File with memory from an Allocator, and recovers the original errors of both.
#pragma once

#include <exception>
#include <memory>
#include <string>

#include <arrow/io/interfaces.h>
#include <arrow/result.h>

#include "core/formats/records/signature.h"
#include "core/formats/tables/arrow_pool.h"
#include "core/io/stores/read_ahead.h"

namespace feedline {

// Used by one thread at a time, though its buffers may be dropped on any.
class ArrowInput final : public arrow::io::RandomAccessFile {
 public:
  // `format` names what the file should be.
  ArrowInput(File file, std::string format, Allocator& allocator);

  const File& file() const { return reader_.file(); }
  ReadAhead& reader() { return reader_; }
  // The pool must outlive the buffers that come from it.
  const std::shared_ptr<ArrowPool>& pool() const { return pool_; }

  // Runs calls to Arrow, which may throw. A failure counts as damage unless a read or an allocation
  // caused it, or Arrow lacks a feature.
  template <typename Function>
  Status Run(Function&& function) {
    try {
      return Explain(function());
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& error) {
      return Explain(arrow::Status::Invalid(error.what()));
    }
  }

  // Takes the status of opening the file. If a sound file of another format caused the error, makes
  // it a bad spec instead of damage.
  Status UnlessOtherFormat(const Status& opening, FileKind own) const;

  // Such as "not a valid Parquet file: `problem`".
  Status Damaged(std::string_view problem) const;

  using RandomAccessFile::ReadAt;
  arrow::Result<int64_t> ReadAt(int64_t position, int64_t count, void* out) override;
  arrow::Result<std::shared_ptr<arrow::Buffer>> ReadAt(int64_t position, int64_t count) override;
  // These read synchronously. Arrow's default would use a few threads of its own, where nothing can
  // interrupt a wait.
  using RandomAccessFile::ReadAsync;
  using FutureBuffer = arrow::Future<std::shared_ptr<arrow::Buffer>>;
  FutureBuffer ReadAsync(const arrow::io::IOContext& context, int64_t position, int64_t count,
                         bool allow_short_read) override;
  FutureBuffer ReadAsync(const arrow::io::IOContext& context, int64_t position,
                         int64_t count) override;
  arrow::Result<int64_t> Read(int64_t count, void* out) override;
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t count) override;
  arrow::Status Seek(int64_t position) override;
  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Result<int64_t> GetSize() override { return file().size; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  Status Explain(const arrow::Status& status);

  ReadAhead reader_;
  const std::string format_;
  const std::shared_ptr<ArrowPool> pool_;
  Status read_failure_;
  int64_t position_ = 0;
};

}  // namespace feedline
