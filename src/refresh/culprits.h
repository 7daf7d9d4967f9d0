#pragma once

#include "detect/read_point.h"
#include "publish/quarantine.h"

namespace viewtide::refresh {

// Finds the documents matching `filter` on which `probe` fails by themselves, in a logarithmic number of
// queries each, and hands them to `found`. `probe` should give next to nothing back. Works on any kind of
// source.
void find_culprits(detect::ReadPoint& point, const mongo::Namespace& source, bson::Value filter,
                   bson::Value probe, bson::Value options,
                   const std::function<void(publish::Rejection)>& found);

// `filter`, less the documents in quarantine.
bson::Owned sparing_quarantined(bson::Value filter, const publish::Quarantine& quarantine);

}  // namespace viewtide::refresh
