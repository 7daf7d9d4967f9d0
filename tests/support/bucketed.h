#pragma once

#include "support/pipelines.h"

namespace viewtide::test {

// A view that `bucket` can keep, over documents with edges. It needs no oracle but itself.
Generated generate_bucketed(Generator& generator);

}  // namespace viewtide::test
