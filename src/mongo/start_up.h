#pragma once

namespace viewtide::mongo {

// Call before a client authenticates by a mechanism that the URI names. Safe from any thread, and again.
void set_up_sasl();

}  // namespace viewtide::mongo
