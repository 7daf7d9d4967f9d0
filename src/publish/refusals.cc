#include "publish/refusals.h"

#include "mongo/error.h"
#include "publish/row_writes.h"

namespace viewtide::publish {

std::optional<Refusal> refusal_of(const std::function<void()>& work) {
  try {
    work();
    return std::nullopt;
  } catch (const RowRefused& refusal) {
    return Refusal{refusal.what(), refusal.code()};
  } catch (const mongo::Error& error) {
    if (error.fault() != mongo::Fault::rejected) throw;
    return Refusal{error.what(), error.code()};
  }
}

std::optional<std::string> recurring_refusal(const std::function<void()>& work,
                                             const std::function<void()>& control) {
  const auto first = refusal_of(work);
  if (!first) return std::nullopt;
  control();
  const auto second = refusal_of(work);
  if (second && second->code != first->code) throw ConcurrentChange(second->cause);
  return second ? std::optional(second->cause) : std::nullopt;
}

}  // namespace viewtide::publish
