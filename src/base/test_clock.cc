#include "base/test_clock.h"

#include <cstdlib>

namespace viewtide {

std::optional<Date> test_instant() {
  static const char* const setting = std::getenv("VIEWTIDE_TEST_NOW");
  return setting == nullptr ? std::nullopt : parse_date(setting);
}

}  // namespace viewtide
