#pragma once

#include <stop_token>

#include "service/board.h"

namespace viewtide::service {

// Reads each view's records onto the board, over and over until `stop`. It only reads.
void monitor(Board& board, const std::stop_token& stop);

}  // namespace viewtide::service
