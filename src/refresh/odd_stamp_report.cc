#include "refresh/odd_stamp_report.h"

#include <fmt/core.h>

#include <utility>

#include "base/log.h"
#include "base/text.h"

namespace viewtide::refresh {

detect::OddStamps OddStampReport::update(const std::string& view, const detect::Trackers* trackers,
                                         publish::Checkpointer& checkpointer) {
  detect::OddStamps all;
  std::vector<std::string> warnings;
  checkpointer.note("oddStamps", nullptr);
  for (size_t input = 0; trackers != nullptr && input < trackers->watermarks().size(); ++input) {
    const auto& watermark = trackers->watermarks()[input];
    if (!watermark) continue;
    const detect::OddStamps& odd = watermark->odd_stamps();
    all = {all.missing + odd.missing, all.other_type + odd.other_type, all.future + odd.future};
    checkpointer.note("oddStamps", all.to_bson());
    if (odd.total() == 0) continue;
    warnings.push_back(fmt::format(
        "{}: in {}, `{}` is missing in {}, of another type in {}, and in the future in {}. Those documents "
        "are in the view, but every refresh reads them again until their stamps are mended",
        view, watermark->stamps().collection().full_name(), watermark->stamps().field(),
        counted(odd.missing, "document"), odd.other_type, odd.future));
  }
  if (std::exchange(reported_, all.total()) == all.total()) return all;
  for (const std::string& warning : warnings) log::warn(warning);
  return all;
}

}  // namespace viewtide::refresh
