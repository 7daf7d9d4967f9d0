#pragma once

#include <memory>

#include "dataflow/operators/operator.h"
#include "plan/delta/steps.h"
#include "state/queue.h"

namespace viewtide::dataflow {

// The end of a $facet. All arguments must outlive the operator.
std::unique_ptr<InnerOperator> make_facets(const plan::Facets& plan, state::Store& store, size_t op,
                                           state::Queue& changed);

}  // namespace viewtide::dataflow
