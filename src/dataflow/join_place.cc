#include "dataflow/join_place.h"

#include <algorithm>

#include "base/bytes.h"

namespace viewtide::dataflow {

JoinPlace JoinPlace::read(std::string_view key) {
  const size_t end = key.size() - sizeof(uint32_t);
  const auto length = load<uint32_t>(key.data() + end);
  return {key.substr(0, length), key.substr(length + 1, end - length - 1)};
}

std::string JoinPlace::bytes() const {
  std::string key(left);
  (key += right.empty() ? '\0' : '\1') += right;
  append_little_endian(key, static_cast<uint32_t>(left.size()));
  return key;
}

// A JoinInput has one step and no order, so a place there is an origin and an ordinal.
std::string_view root_of(const plan::Steps& plan, size_t step, std::string_view origin) {
  while (plan.steps[step].root != step) {
    origin = JoinPlace::read(origin).left;
    origin.remove_suffix(sizeof(uint32_t));
    const size_t left = std::get<plan::Join>(plan.operators[plan.steps[step].upstream].kind).left;
    step = std::ranges::find(plan.steps, left, &plan::Step::op) - plan.steps.begin();
  }
  return origin;
}

}  // namespace viewtide::dataflow
