#pragma once

#include <cstdint>
#include <string>

#include "base/time.h"

namespace viewtide {

// Shows long work on stderr: a bar on a terminal, an occasional line elsewhere. Short work shows nothing.
class Progress {
 public:
  // `total` may be an estimate, or 0 when it is unknown. `done` is what an earlier run already did.
  Progress(std::string label, std::string unit, int64_t total, int64_t done = 0);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void advance(int64_t count);
  std::string describe(Duration elapsed) const;

 private:
  std::string label_;
  std::string unit_;
  int64_t total_;
  int64_t inherited_;
  int64_t done_;
  bool on_terminal_;
  bool drawn_ = false;
  Duration next_show_;
  Stopwatch watch_;
};

}  // namespace viewtide
