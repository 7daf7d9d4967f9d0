#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// The process's limit on open files, which sockets count toward too.
namespace viewtide {

// Raises the soft limit to the hard one.
void raise_open_file_limit();
int64_t most_open_files();

bool is_short_of_open_files();

// What to do about a file or a socket that would not open: `usual`, unless the limit is to blame.
std::string advice_on_opening(std::string_view usual);

}  // namespace viewtide
