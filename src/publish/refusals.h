#pragma once

#include <functional>
#include <optional>
#include <string>

// Failures that may be the fault of the data.
namespace viewtide::publish {

struct Refusal {
  std::string cause;
  int code = 0;  // the server's; 0 for a row that no target can hold
};

// Runs `work`. If the server or the target rejects data, returns that instead of throwing it.
std::optional<Refusal> refusal_of(const std::function<void()>& work);

// The same, but only for a refusal that recurs, with `control` working in between. That does what `work`
// does, over no data, and what it throws is thrown.
std::optional<std::string> recurring_refusal(const std::function<void()>& work,
                                             const std::function<void()>& control);

}  // namespace viewtide::publish
