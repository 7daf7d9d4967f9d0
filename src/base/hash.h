#pragma once

#include <string>
#include <string_view>

namespace viewtide {

// Sixteen bytes that identify `bytes`. Digests are stored, so the function is part of the stored formats.
constexpr size_t kDigestBytes = 16;
std::string digest(std::string_view bytes);

std::string to_hex(std::string_view bytes);

// A name that no other process will ever pick.
std::string random_token();

}  // namespace viewtide
