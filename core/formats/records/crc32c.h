#pragma once

#include <cstdint>
#include <string_view>

namespace feedline {

uint32_t Crc32c(std::string_view bytes);

}  // namespace feedline
