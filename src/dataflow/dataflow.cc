#include "dataflow/dataflow.h"

#include <algorithm>

#include "base/bytes.h"
#include "bson/sort_key.h"
#include "dataflow/operators/group.h"
#include "state/layout.h"

namespace viewtide::dataflow {
namespace {

using state::Table;

// Takes the documents of `origin` off the front.
std::span<const Evaluated> take_run(std::span<const Evaluated>& evaluated, std::string_view origin) {
  size_t count = 0;
  while (count < evaluated.size() && evaluated[count].origin == origin) ++count;
  const auto run = evaluated.first(count);
  evaluated = evaluated.subspan(count);
  return run;
}

std::string big_endian(uint16_t number) {
  return {static_cast<char>(number >> 8U), static_cast<char>(number)};
}

// One of an origin's contributions, as the ledger has it. Only a step that sorts keeps an order.
struct Contributed {
  std::string_view order;
  std::string_view contribution;

  bool operator==(const Contributed&) const = default;
};

Contributed read_contributed(ByteReader& entry, const plan::Step& step, std::string_view rank) {
  return {step.sort_by.present() ? entry.sized() : rank, entry.sized()};
}

}  // namespace

Dataflow::Dataflow(const plan::Steps& plan, RowKey key, state::Store& store)
    : plan_(plan),
      store_(store),
      changed_rows_(store, state::prefix(Table::pending, plan.operators.size() - 1)) {
  std::vector<state::Queue*> changed(plan.operators.size());
  for (const plan::Step& step : plan.steps) {
    const std::string prefix = step.input ? state::prefix(Table::dirty, dirty_.size())
                                          : state::prefix(Table::pending, step.upstream);
    dirty_.push_back(std::make_unique<state::Queue>(store, prefix));
    if (!step.input) changed[step.upstream] = dirty_.back().get();
  }
  for (size_t op = 0; op + 1 < plan.operators.size(); ++op) {
    const auto& kind = plan.operators[op].kind;
    if (const auto* group = std::get_if<plan::Group>(&kind)) {
      operators_.push_back(make_group(*group, store, op, *changed[op]));
    } else if (const auto* partitions = std::get_if<plan::Partitions>(&kind)) {
      operators_.push_back(std::make_unique<Partitions>(*partitions, store, op, *changed[op]));
    } else {
      operators_.push_back(std::make_unique<Join>(std::get<plan::Join>(kind), store, op));
    }
  }
  operators_.push_back(std::make_unique<Output>(std::move(key), store, operators_.size(), changed_rows_));
  publish_groups_directly();
}

Dataflow::~Dataflow() = default;

void Dataflow::start() {
  for (const auto& op : operators_) op->start();
}

void Dataflow::publish_groups_directly() {
  const plan::Step& last = plan_.steps.back();
  if (last.input || last.pipeline.present() || last.branch || !outbox().row_key().is_id() ||
      !std::holds_alternative<plan::Group>(plan_.operators[last.upstream].kind)) {
    return;
  }
  group_outbox_.emplace(inner(last.upstream), last.upstream, store_, *dirty_.back());
}

std::vector<Dataflow::LedgerEntry> Dataflow::read_ledger(size_t step, std::span<const std::string> origins) {
  std::vector<std::string> contributions = store_.get_sorted(state::prefix(Table::ledger, step), origins);
  std::vector<std::string> probes(origins.size());
  if (!plan_.steps[step].probes.empty()) {
    probes = store_.get_sorted(state::prefix(Table::probes, step), origins);
  }
  std::vector<std::string_view> firsts;
  for (const std::string& entry : contributions) {
    if (ByteReader in(entry); !in.done()) {
      firsts.push_back(read_contributed(in, plan_.steps[step], "").contribution);
    }
  }
  operators_[plan_.steps[step].op]->expect(firsts);
  std::vector<LedgerEntry> entries;
  entries.reserve(origins.size());
  for (size_t i = 0; i < origins.size(); ++i) {
    entries.push_back({std::move(contributions[i]), std::move(probes[i])});
  }
  return entries;
}

void Dataflow::apply(size_t step, std::span<const std::string> origins, std::span<const LedgerEntry> ledger,
                     const Results& results) {
  std::span<const Evaluated> documents = results.documents;
  std::span<const Evaluated> probes = results.probes;
  for (size_t i = 0; i < origins.size(); ++i) {
    replace_contributions(step, origins[i], ledger[i].contributions, take_run(documents, origins[i]));
    replace_probes(step, origins[i], ledger[i].probes, take_run(probes, origins[i]));
  }
}

void Dataflow::apply_unseen(size_t step, const Results& results) {
  constexpr size_t kPrefetched = 32;
  size_t taken = 0;
  for (std::span<const Evaluated> rest = results.documents; !rest.empty(); ++taken) {
    if (taken % kPrefetched == 0) {
      std::vector<bson::Value> coming(std::min(kPrefetched, rest.size()));
      std::ranges::transform(rest.first(coming.size()), coming.begin(), &Evaluated::document);
      operators_[plan_.steps[step].op]->prefetch(coming);
    }
    const std::string& origin = rest.front().origin;
    replace_contributions(step, origin, "", take_run(rest, origin));
  }
  for (std::span<const Evaluated> rest = results.probes; !rest.empty();) {
    const std::string& origin = rest.front().origin;
    replace_probes(step, origin, "", take_run(rest, origin));
  }
}

void Dataflow::defer_failure(size_t step, std::string_view origin, bson::Value id) {
  store_.batch().put({state::prefix(Table::deferred, step), origin}, bson::pack(id));
  dirty_every_row(plan_.steps[step].feeds_join.value());
}

void Dataflow::retry_deferred_failures() {
  for (size_t step = 0; step < plan_.steps.size(); ++step) {
    if (!plan_.steps[step].feeds_join) continue;
    const std::string deferred = state::prefix(Table::deferred, step);
    for (state::Scan entry = store_.scan({deferred}); entry.valid(); entry.next()) {
      dirty(step).push(entry.key(), entry.value());
      store_.batch().erase({deferred, entry.key()});
      dirty_every_row(*plan_.steps[step].feeds_join);
    }
  }
  store_.commit();
}

void Dataflow::replace_contributions(size_t step, std::string_view origin, std::string_view before,
                                     std::span<const Evaluated> documents) {
  const plan::Step& planned = plan_.steps[step];
  const bool sorted = planned.sort_by.present();
  const std::string rank = planned.branch ? big_endian(planned.branch->rank) : "";
  const std::string branch = planned.branch ? big_endian(planned.branch->number) : "";
  Operator& target = *operators_[planned.op];
  ByteReader ledger(before);
  const auto next_old = [&] {
    return ledger.done() ? std::nullopt : std::optional(read_contributed(ledger, planned, rank));
  };

  entry_.clear();
  uint32_t ordinal = 0;
  for (const Evaluated& evaluated : documents) {
    std::string order = rank;
    if (sorted) bson::append_sort_key(order, evaluated.document["order"], planned.sort_by);
    const Member member{origin, ordinal, order, branch};
    const std::string contribution = target.contribution(member, evaluated.document);
    if (const auto old = next_old(); old != Contributed{order, contribution}) {
      if (old) target.remove({origin, ordinal, old->order, branch}, old->contribution);
      target.add(member, evaluated.origin_id, evaluated.document, contribution);
    }
    if (sorted) append_sized(entry_, order);
    append_sized(entry_, contribution);
    ++ordinal;
  }
  while (const auto old = next_old()) {
    target.remove({origin, ordinal++, old->order, branch}, old->contribution);
  }
  write_entry(state::prefix(Table::ledger, step), origin, before);
}

// An entry lists each join's number and key, in order.
void Dataflow::replace_probes(size_t step, std::string_view origin, std::string_view before,
                              std::span<const Evaluated> probes) {
  constexpr size_t kItemBytes = sizeof(uint16_t) + Join::kKeyBytes;
  std::set<std::string, std::less<>> probed;
  for (const Evaluated& evaluated : probes) {
    for (auto field = ++evaluated.document.begin(); field != bson::Value::end(); ++field) {
      std::string number;
      append_little_endian(number, static_cast<uint16_t>(std::stoul(std::string(field->name))));
      for (const std::string& key : join(load<uint16_t>(number.data())).keys_probed_by(field->value)) {
        probed.insert(number + key);
      }
    }
  }
  entry_.clear();
  for (const std::string& item : probed) entry_ += item;
  for (size_t at = 0; at < before.size(); at += kItemBytes) {
    const std::string_view item = before.substr(at, kItemBytes);
    if (const auto kept = probed.find(item); kept != probed.end()) {
      probed.erase(kept);
    } else {
      join(load<uint16_t>(item.data())).remove_prober(item.substr(sizeof(uint16_t)), step, origin);
    }
  }
  for (const std::string& item : probed) {
    join(load<uint16_t>(item.data()))
        .add_prober(item.substr(sizeof(uint16_t)), step, origin, probes.front().origin_id);
  }
  write_entry(state::prefix(Table::probes, step), origin, before);
}

void Dataflow::write_entry(const std::string& table, std::string_view origin, std::string_view before) {
  if (entry_ == before) return;
  entry_.empty() ? store_.batch().erase({table, origin}) : store_.batch().put({table, origin}, entry_);
}

state::Scan Dataflow::ledger(size_t step) const { return store_.scan({state::prefix(Table::ledger, step)}); }

bool Dataflow::has_seen_nothing(size_t step) const {
  return !ledger(step).valid() &&
         (plan_.steps[step].probes.empty() || !store_.scan({state::prefix(Table::probes, step)}).valid());
}

state::Queue& Dataflow::dirty(size_t step) { return *dirty_.at(step); }

void Dataflow::dirty_matching_rows(size_t join_number) {
  join(join_number)
      .dirty_matching_rows([&](size_t step, std::string_view origin, std::string_view packed_id) {
        dirty(step).push(origin, packed_id);
        store_.commit_if_large();
      });
  store_.commit();
}

bool Dataflow::catch_up(size_t op) {
  if (!operators_[op]->is_behind()) return false;
  operators_[op]->catch_up();
  commit();
  return true;
}

void Dataflow::commit() {
  for (const auto& op : operators_) op->flush();
  store_.commit();
}

bool Dataflow::is_full() const {
  return store_.batch().is_large() ||
         std::ranges::any_of(operators_, [](const auto& op) { return op->is_full(); });
}

}  // namespace viewtide::dataflow
