#pragma once

#include "control/quarantine.h"
#include "evaluate/evaluator.h"

namespace viewtide::evaluate {

// Finds the documents matching `filter` on which `trial` fails by themselves, in a logarithmic number of
// queries each, and hands them to `found`. The trial's stages should give next to nothing back. Works on any
// kind of source.
void find_failing_documents(Evaluator& evaluator, const mongo::Namespace& source, bson::Value filter,
                            bson::Value trial, const std::function<void(control::Rejection)>& found);

// `filter`, less the documents in quarantine.
bson::Owned sparing_quarantined(bson::Value filter, const control::Quarantine& quarantine);

}  // namespace viewtide::evaluate
