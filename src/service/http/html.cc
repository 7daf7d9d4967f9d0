#include "service/http/html.h"

#include <absl/strings/str_replace.h>

namespace viewtide::service {

std::string Html::markup_of(std::string_view text) {
  return absl::StrReplaceAll(
      std::string(text), {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

}  // namespace viewtide::service
