#include "delta/dataflow.h"

#include <algorithm>

#include "base/bytes.h"
#include "delta/group.h"
#include "state/layout.h"

namespace viewtide::delta {
namespace {

// Takes the documents of `origin` off the front.
std::span<const Evaluated> take_run(std::span<const Evaluated>& evaluated, std::string_view origin) {
  size_t count = 0;
  while (count < evaluated.size() && evaluated[count].origin == origin) ++count;
  const auto run = evaluated.first(count);
  evaluated = evaluated.subspan(count);
  return run;
}

}  // namespace

Dataflow::Dataflow(const plan::Plan& plan, RowKey key, state::Store& store)
    : store_(store), output_(std::move(key), store, plan.steps.size() - 1) {
  for (size_t step = 0; step + 1 < plan.steps.size(); ++step) {
    queues_.push_back(std::make_unique<state::Queue>(store, state::prefix(state::Table::pending, step)));
    inner_.push_back(make_group(std::get<plan::Group>(plan.steps[step].op), store, step, *queues_.back()));
  }
}

Dataflow::~Dataflow() = default;

std::vector<std::string> Dataflow::read_ledger(size_t step, std::span<const std::string> origins) const {
  return store_.get_sorted(state::prefix(state::Table::ledger, step), origins);
}

void Dataflow::apply(size_t step, std::span<const std::string> origins, std::span<const std::string> ledger,
                     std::span<const Evaluated> evaluated) {
  for (size_t i = 0; i < origins.size(); ++i) {
    replace(step, origins[i], ledger[i], take_run(evaluated, origins[i]));
  }
}

void Dataflow::apply_unseen(size_t step, std::span<const Evaluated> evaluated) {
  while (!evaluated.empty()) {
    const std::string& origin = evaluated.front().origin;
    replace(step, origin, "", take_run(evaluated, origin));
  }
}

void Dataflow::replace(size_t step, std::string_view origin, std::string_view before,
                       std::span<const Evaluated> documents) {
  Operator& target = operator_of(step);
  ByteReader old_contributions(before);
  entry_.clear();
  Member member{.origin = origin};
  for (const Evaluated& evaluated : documents) {
    const std::string contribution = target.contribution(member, evaluated.document);
    const auto old = old_contributions.done() ? std::nullopt : std::optional(old_contributions.sized());
    if (old != contribution) {
      if (old) target.remove(member, *old);
      target.add(member, evaluated.origin_id, evaluated.document, contribution);
    }
    append_sized(entry_, contribution);
    ++member.ordinal;
  }
  for (; !old_contributions.done(); ++member.ordinal) target.remove(member, old_contributions.sized());

  if (entry_ == before) return;
  const std::string ledger = state::prefix(state::Table::ledger, step);
  if (entry_.empty()) {
    store_.batch().erase({ledger, origin});
  } else {
    store_.batch().put({ledger, origin}, entry_);
  }
}

state::Scan Dataflow::ledger(size_t step) const {
  return store_.scan({state::prefix(state::Table::ledger, step)});
}

void Dataflow::commit() {
  for (const auto& inner : inner_) inner->flush();
  store_.commit();
}

bool Dataflow::is_full() const {
  return store_.batch().is_large() ||
         std::ranges::any_of(inner_, [](const auto& inner) { return inner->is_full(); });
}

Operator& Dataflow::operator_of(size_t step) {
  if (step < inner_.size()) return *inner_[step];
  return output_;
}

}  // namespace viewtide::delta
