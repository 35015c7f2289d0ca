#include "feedline/spec_file.h"

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/stubs/common.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/util/json_util.h>
#include <nlohmann/json.hpp>

namespace feedline::client {
namespace {

namespace pb = google::protobuf;

struct FirstError final : pb::io::ErrorCollector {
  void AddError(int line, int column, const std::string& message) override {
    if (text.empty())
      text = absl::StrCat("line ", line + 1, ", column ", column + 1, ": ", message);
  }
  std::string text;
};

// Each parser returns what is wrong, or "".
std::string ParseText(const std::string& text, v1::Pipeline& pipeline) {
  FirstError error;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(100);
  return parser.ParseFromString(text, &pipeline) ? ""
         : error.text.empty()                    ? "it is not a pipeline spec"
                                                 : error.text;
}

// Protobuf's parser would take the last of two equal keys, and drop a null from a list.
std::string CheckJson(const std::string& text) {
  using Json = nlohmann::json;
  std::string problem;
  std::vector<std::set<std::string>> keys;
  const auto check = [&](int /*depth*/, Json::parse_event_t event, Json& value) {
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key && !keys.back().insert(value.get<std::string>()).second) {
      problem = "an object has the key " + value.dump() + " twice";
    }
    if (event == Json::parse_event_t::array_end &&
        std::find(value.begin(), value.end(), nullptr) != value.end()) {
      problem = "a list holds null; an unknown size is -1";
    }
    return true;
  };
  try {
    const Json checked = Json::parse(text, check);
  } catch (const Json::exception& error) {
    return error.what();
  }
  return problem;
}

std::string ParseJson(const std::string& text, v1::Pipeline& pipeline) {
  const std::string problem = CheckJson(text);
  return problem.empty() ? std::string(pb::util::JsonStringToMessage(text, &pipeline).message())
                         : problem;
}

std::string Parse(const std::string& extension, std::string bytes, v1::Pipeline& pipeline) {
  if (extension == ".binpb")
    return pipeline.ParseFromString(bytes) ? "" : "it is not a binary feedline.v1.Pipeline";
  if (extension != ".txtpb" && extension != ".json")
    return "a spec's name must end in .txtpb, .json or .binpb";
  if (bytes.find('\0') != std::string::npos || !pb::internal::IsStructurallyValidUTF8(bytes)) {
    return "it is not UTF-8 text. Save it as UTF-8";
  }
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (bytes.starts_with(kByteOrderMark)) bytes.erase(0, kByteOrderMark.size());
  return extension == ".json" ? ParseJson(bytes, pipeline) : ParseText(bytes, pipeline);
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored))
    return absl::InvalidArgumentError(path + ": this is a directory");
  std::ifstream file(path, std::ios::binary);
  if (!file) return absl::ErrnoToStatus(errno, path);
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return std::move(bytes).str();
}

absl::StatusOr<v1::Pipeline> LoadSpec(const std::string& path) {
  absl::StatusOr<std::string> bytes = ReadFile(path);
  if (!bytes.ok()) return bytes.status();
  v1::Pipeline pipeline;
  const std::string extension =
      absl::AsciiStrToLower(std::filesystem::path(path).extension().string());
  const std::string problem = Parse(extension, *std::move(bytes), pipeline);
  if (!problem.empty()) return absl::InvalidArgumentError(absl::StrCat(path, ": ", problem));
  return pipeline;
}

}  // namespace feedline::client
