// The forms that people read.
#pragma once

#include <string>

#include "core/tensor/element_spec.h"
#include "feedline/batch.h"
#include "feedline/v1/service.pb.h"

namespace feedline::cli {

// One line, with the first few values of each leaf.
std::string ElementToText(const Structure& structure, const client::Batch& batch);

std::string SpecToText(const v1::ElementSpec& spec);
std::string DescriptionToText(const v1::Description& description);

// Lines for each choose-fastest; empty if there is none.
std::string ChoicesToText(const v1::StreamReport& report);

std::string BytesToText(int64_t bytes);

}  // namespace feedline::cli
