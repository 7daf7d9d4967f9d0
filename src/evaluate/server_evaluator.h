#pragma once

#include "config/connections.h"
#include "evaluate/evaluator.h"

namespace viewtide::evaluate {

// Evaluates on the source's cluster. All arguments must outlive the result.
std::unique_ptr<Evaluator> make_server_evaluator(config::Connections& connections, detect::ReadPoint& point,
                                                 const plan::Catalog& catalog, const plan::Plan& plan);

}  // namespace viewtide::evaluate
