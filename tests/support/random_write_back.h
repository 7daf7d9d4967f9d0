#pragma once

#include "support/scenario.h"

namespace viewtide::test {

// Keeps a generated write-back while an application writes to its source and to its target, with kills at
// random. After every few writes the view's fields must be what the $merge gives, and the rest what the
// application wrote.
void write_back_at_random(int seed);

}  // namespace viewtide::test
