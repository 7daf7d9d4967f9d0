#include "dataflow/dataflow.h"

#include <algorithm>
#include <map>

#include "base/bytes.h"
#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "bson/sort_key.h"
#include "dataflow/operators/facets.h"
#include "dataflow/operators/group.h"
#include "dataflow/operators/join_input.h"
#include "dataflow/operators/skip.h"
#include "state/layout.h"

namespace viewtide::dataflow {
namespace {

using state::Table;

constexpr uint16_t kFirstClock = 1U << 15U;

// Takes the documents of `origin` off the front. Under a collation, a query for one _id may have found
// another.
std::span<const Evaluated> take_run(std::span<const Evaluated>& evaluated, std::string_view origin) {
  while (!evaluated.empty() && evaluated.front().origin < origin) evaluated = evaluated.subspan(1);
  size_t count = 0;
  while (count < evaluated.size() && evaluated[count].origin == origin) ++count;
  const auto run = evaluated.first(count);
  evaluated = evaluated.subspan(count);
  return run;
}

std::vector<bson::Value> documents_of(std::span<const Evaluated> evaluated) {
  std::vector<bson::Value> documents(evaluated.size());
  std::ranges::transform(evaluated, documents.begin(), &Evaluated::document);
  return documents;
}

std::string big_endian(uint16_t number) {
  return {static_cast<char>(number >> 8U), static_cast<char>(number)};
}

// Only the entries of a step that probes start with their probes.
struct EntryParts {
  std::string_view probes;
  std::string_view contributions;
};

EntryParts parts_of(std::string_view entry, const plan::Step& step) {
  if (entry.empty() || step.probes.empty()) return {.contributions = entry};
  const std::string_view probes = ByteReader(entry).sized();
  return {probes, entry.substr(probes.data() + probes.size() - entry.data())};
}

// One of an origin's contributions, as the ledger has it. Not every step keeps an order.
struct Contributed {
  std::string_view order;
  std::string_view contribution;

  bool operator==(const Contributed&) const = default;
};

Contributed read_contributed(ByteReader& entry, bool has_order, std::string_view rank) {
  return {has_order ? entry.sized() : rank, entry.sized()};
}

}  // namespace

Dataflow::Dataflow(const plan::Steps& plan, RowKey key, state::Store& store, bson::Collation collation)
    : plan_(plan),
      store_(store),
      collation_(std::move(collation)),
      changed_rows_(store, state::prefix(Table::pending, plan.operators.size() - 1)),
      failures_(plan, store) {
  std::vector<state::Queue*> changed(plan.operators.size());
  for (const plan::Step& step : plan.steps) {
    const std::string prefix = step.input ? state::prefix(Table::dirty, dirty_.size())
                                          : state::prefix(Table::pending, step.upstream);
    dirty_.push_back(std::make_unique<state::Queue>(store, prefix));
    if (!step.input) changed[step.upstream] = dirty_.back().get();
  }
  for (size_t op = 0; op + 1 < plan.operators.size(); ++op) {
    operators_.push_back(make_operator(op, changed[op]));
  }
  operators_.push_back(std::make_unique<Output>(std::move(key), store, operators_.size(), changed_rows_));
  for (const plan::Clock& clock : plan.clocks) {
    clocks_.push_back(std::make_unique<Clock>(clock, collation_, store, clocks_.size()));
  }
  publish_groups_directly();
}

Dataflow::~Dataflow() = default;

// `changed` is the queue of the step that reads the operator, if one does.
std::unique_ptr<Operator> Dataflow::make_operator(size_t op, state::Queue* changed) {
  const auto& kind = plan_.operators[op].kind;
  if (const auto* group = std::get_if<plan::Group>(&kind)) {
    return make_group(*group, collation_, store_, op, *changed);
  }
  if (const auto* partitions = std::get_if<plan::Partitions>(&kind)) {
    return std::make_unique<Partitions>(*partitions, collation_, store_, op, *changed);
  }
  if (const auto* window = std::get_if<plan::Window>(&kind)) {
    return std::make_unique<Window>(*window, store_, op, *changed);
  }
  if (const auto* skip = std::get_if<plan::Skip>(&kind)) {
    return std::make_unique<Skip>(*skip, store_, op, *changed);
  }
  if (const auto* facets = std::get_if<plan::Facets>(&kind)) {
    return make_facets(*facets, store_, op, *changed);
  }
  if (const auto* input = std::get_if<plan::JoinInput>(&kind)) {
    return std::make_unique<JoinInput>(*input, collation_, store_, op);
  }
  if (const auto* planned = std::get_if<plan::Join>(&kind)) {
    auto join = std::make_unique<Join>(*planned, collation_, store_, op, *changed, failures_);
    static_cast<JoinInput&>(*operators_.at(planned->left)).connect(*join, planned->gives);
    return join;
  }
  return std::make_unique<ServerJoin>(std::get<plan::ServerJoin>(kind), collation_, store_, op);
}

void Dataflow::start() {
  for (const auto& op : operators_) op->start();
}

void Dataflow::publish_groups_directly() {
  const plan::Step& last = plan_.steps.back();
  const RowKey& key = outbox().row_key();
  if (last.input || last.pipeline.present() || last.branch || !key.is_id() ||
      key.collation().is_simple() != collation_.is_simple() ||
      !std::holds_alternative<plan::Group>(plan_.operators[last.upstream].kind)) {
    return;
  }
  group_outbox_.emplace(key, inner(last.upstream), last.upstream, store_, *dirty_.back());
}

void Dataflow::for_each_run(size_t step, std::string_view contributions, std::span<const Evaluated> documents,
                            const auto& visit) const {
  if (plan_.steps[step].runs.empty()) return visit(step, contributions, documents);
  ByteReader parts(contributions);
  std::vector<Evaluated> own(documents.begin(), documents.end());
  for (const size_t run : plan_.steps[step].runs) {
    for (size_t i = 0; i < own.size(); ++i) own[i].document = documents[i].document[std::to_string(run)];
    visit(run, parts.done() ? "" : parts.sized(), std::span<const Evaluated>(own));
  }
}

std::vector<Dataflow::LedgerEntry> Dataflow::read_ledger(size_t step, std::span<const std::string> origins) {
  std::vector<LedgerEntry> entries = store_.get_sorted(state::prefix(Table::ledger, step), origins);
  std::map<size_t, std::vector<std::string_view>> expected;  // by step
  const auto note = [&](size_t run, std::string_view contributions,
                        std::span<const Evaluated> /*documents*/) {
    // The first stands for them all, unless each may need a collation key.
    for (ByteReader in(contributions); !in.done();) {
      expected[run].push_back(read_contributed(in, stores_order(plan_.steps[run]), "").contribution);
      if (collation_.is_simple()) break;
    }
  };
  for (const std::string& entry : entries) {
    for_each_run(step, parts_of(entry, plan_.steps[step]).contributions, {}, note);
  }
  for (const auto& [run, contributions] : expected) operators_[plan_.steps[run].op]->expect(contributions);
  return entries;
}

void Dataflow::apply(size_t step, std::span<const std::string> origins, std::span<const LedgerEntry> ledger,
                     const Results& results) {
  fetch_collation_keys(step, results);
  std::span<const Evaluated> documents = results.documents;
  std::span<const Evaluated> probes = results.probes;
  for_each_run(step, "", documents,
               [&](size_t run, std::string_view /*contributions*/, std::span<const Evaluated> own) {
                 operators_[plan_.steps[run].op]->expect_added(documents_of(own));
               });
  for (size_t i = 0; i < origins.size(); ++i) {
    replace_entry(step, origins[i], ledger[i], take_run(documents, origins[i]), take_run(probes, origins[i]));
  }
}

void Dataflow::apply_unseen(size_t step, const Results& results) {
  constexpr size_t kPrefetched = 32;
  fetch_collation_keys(step, results);
  std::span<const Evaluated> documents = results.documents;
  std::span<const Evaluated> probes = results.probes;
  for (size_t taken = 0; !documents.empty() || !probes.empty(); ++taken) {
    if (taken % kPrefetched == 0 && plan_.steps[step].runs.empty()) {
      operators_[plan_.steps[step].op]->prefetch(
          documents_of(documents.first(std::min(kPrefetched, documents.size()))));
    }
    const bool only_probes =
        documents.empty() || (!probes.empty() && probes.front().origin < documents.front().origin);
    const std::string& origin = (only_probes ? probes : documents).front().origin;
    replace_entry(step, origin, "", take_run(documents, origin), take_run(probes, origin));
  }
}

bool Dataflow::dirty_by_failures() {
  const auto root = [&](size_t step, std::string_view origin, std::string_view packed_id) {
    plan_.steps[step].root == step ? dirty(step).push(origin, packed_id)
                                   : join(plan_.steps[step].upstream).touch_root(origin);
  };
  return failures_.take_consequences(
      {root, [&](size_t op, std::string_view binding) { join(op).touch_binding(binding); }});
}

void Dataflow::retry(const Failure& failure) {
  const size_t op = plan_.steps[failure.step].op;
  const auto stale = [&]() -> state::Queue& {
    return std::holds_alternative<plan::Window>(plan_.operators[op].kind) ? window(op).stale()
                                                                          : partitions(op).stale();
  };
  (failure.is_of_partition ? stale() : dirty(failure.step)).push(failure.origin, bson::pack(failure.id));
}

void Dataflow::defer_failure(size_t step, std::string_view origin, bson::Value id) {
  store_.batch().put({state::prefix(Table::deferred, step), origin}, bson::pack(id));
  dirty_every_row(plan_.steps[step].feeds_server_join.value());
}

void Dataflow::retry_deferred_failures() {
  for (size_t step = 0; step < plan_.steps.size(); ++step) {
    if (!plan_.steps[step].feeds_server_join) continue;
    const std::string deferred = state::prefix(Table::deferred, step);
    for (state::Scan entry = store_.scan({deferred}); entry.valid(); entry.next()) {
      dirty(step).push(entry.key(), entry.value());
      store_.batch().erase({deferred, entry.key()});
      dirty_every_row(*plan_.steps[step].feeds_server_join);
    }
  }
  store_.commit();
}

void Dataflow::fetch_collation_keys(size_t step, const Results& results) const {
  if (collation_.is_simple()) return;
  std::vector<bson::Value> values;
  for_each_run(step, "", results.documents,
               [&](size_t run, std::string_view /*contributions*/, std::span<const Evaluated> documents) {
                 for (const Evaluated& evaluated : documents) {
                   operators_[plan_.steps[run].op]->list_compared(evaluated.document, values);
                   if (stores_order(plan_.steps[run])) {
                     values.insert(values.end(), {evaluated.document["order"], evaluated.origin_id});
                   }
                 }
               });
  for (const Evaluated& evaluated : results.probes) {
    for (auto field = ++evaluated.document.begin(); field != bson::Value::end(); ++field) {
      values.push_back(field->value);
    }
  }
  collation_.expect(values);
}

// Origins are in the order of their bytes, so under a collation that of documents has to be noted.
bool Dataflow::stores_order(const plan::Step& step) const {
  const auto& kind = plan_.operators[step.op].kind;
  const bool has_order = !std::holds_alternative<plan::Output>(kind) &&
                         !std::holds_alternative<plan::JoinInput>(kind) &&
                         !std::holds_alternative<plan::ServerJoin>(kind);
  return step.sort_by.present() || (has_order && plan_.steps[step.root].input && !collation_.is_simple());
}

std::string Dataflow::order_of(const plan::Step& step, const Evaluated& evaluated) const {
  std::string order = step.branch ? big_endian(step.branch->rank) : "";
  if (step.sort_by.present()) {
    bson::append_sort_key(order, collation_.comparable(evaluated.document["order"]), step.sort_by);
  }
  if (collation_.is_simple() || !plan_.steps[step.root].input) return order;
  if (step.branch) order += big_endian(step.branch->number);
  // For any other type of _id the origin is in order, once the types are.
  const bson::Value id = evaluated.origin_id;
  if (!id.is(bson::Type::string) && !id.is(bson::Type::document)) return order += evaluated.origin.front();
  order += collation_.ordered_key(id);
  append_big_endian(order, static_cast<uint32_t>(id.bytes().size()));  // as the server orders bytes
  return order;
}

void Dataflow::replace_entry(size_t step, std::string_view origin, std::string_view before,
                             std::span<const Evaluated> documents, std::span<const Evaluated> probes) {
  const EntryParts old = parts_of(before, plan_.steps[step]);
  // The member that carries a failure to a $limit stays, since that is what sets its root aside.
  if (!documents.empty() && failures_.leaves_out(step, origin) &&
      !documents.front().document["failure"].present()) {
    documents = {};
  }
  entry_.clear();
  if (!plan_.steps[step].probes.empty()) {
    const std::string probed = replace_probes(step, origin, old.probes, probes);
    if (!probed.empty() || !documents.empty()) append_sized(entry_, probed);
  }
  const bool is_shared = !plan_.steps[step].runs.empty() && !documents.empty();
  for_each_run(step, old.contributions, documents,
               [&](size_t run, std::string_view contributions, std::span<const Evaluated> own) {
                 const size_t start = entry_.size();
                 replace_contributions(run, origin, contributions, own);
                 if (!is_shared) return;
                 const std::string part = entry_.substr(start);
                 entry_.resize(start);
                 append_sized(entry_, part);
               });
  if (entry_ == before) return;
  const std::string ledger = state::prefix(Table::ledger, step);
  entry_.empty() ? store_.batch().erase({ledger, origin}) : store_.batch().put({ledger, origin}, entry_);
}

void Dataflow::replace_contributions(size_t step, std::string_view origin, std::string_view before,
                                     std::span<const Evaluated> documents) {
  const plan::Step& planned = plan_.steps[step];
  const bool sorted = stores_order(planned);
  const std::string rank = planned.branch ? big_endian(planned.branch->rank) : "";
  const std::string branch = planned.branch ? big_endian(planned.branch->number) : "";
  Operator& target = *operators_[planned.op];
  ByteReader ledger(before);
  const auto next_old = [&] {
    return ledger.done() ? std::nullopt : std::optional(read_contributed(ledger, sorted, rank));
  };

  uint32_t ordinal = 0;
  for (const Evaluated& evaluated : documents) {
    const std::string order = sorted ? order_of(planned, evaluated) : rank;
    const Member member{origin, ordinal, order, branch, evaluated.origin_id};
    const std::string contribution = target.contribution(member, evaluated.document);
    if (const auto old = next_old(); old != Contributed{order, contribution}) {
      if (old) target.remove({origin, ordinal, old->order, branch}, old->contribution);
      target.add(member, evaluated.document, contribution);
    }
    if (sorted) append_sized(entry_, order);
    append_sized(entry_, contribution);
    ++ordinal;
  }
  while (const auto old = next_old()) {
    target.remove({origin, ordinal++, old->order, branch}, old->contribution);
  }
}

Probed& Dataflow::probed(uint16_t number) {
  return number < kFirstClock ? static_cast<Probed&>(server_join(number)) : *clocks_.at(number - kFirstClock);
}

// Gives a list of the number of each thing probed with each of its keys, in order.
std::string Dataflow::replace_probes(size_t step, std::string_view origin, std::string_view before,
                                     std::span<const Evaluated> probes) {
  std::set<std::string, std::less<>> items;
  for (const Evaluated& evaluated : probes) {
    for (auto field = ++evaluated.document.begin(); field != bson::Value::end(); ++field) {
      const bool is_clock = field->name.starts_with('t');
      const auto number = static_cast<uint16_t>(
          std::stoul(std::string(field->name.substr(is_clock ? 1 : 0))) + (is_clock ? kFirstClock : 0));
      std::string start;
      append_little_endian(start, number);
      for (const std::string& key : probed(number).keys_probed_by(field->value)) items.insert(start + key);
    }
  }
  std::string listed;
  for (const std::string& item : items) append_sized(listed, item);
  for (ByteReader old(before); !old.done();) {
    const std::string_view item = old.sized();
    if (const auto kept = items.find(item); kept != items.end()) {
      items.erase(kept);
    } else {
      probed(load<uint16_t>(item.data())).remove_prober(item.substr(sizeof(uint16_t)), step, origin);
    }
  }
  for (const std::string& item : items) {
    probed(load<uint16_t>(item.data()))
        .add_prober(item.substr(sizeof(uint16_t)), step, origin, probes.front().origin_id);
  }
  return listed;
}

state::Scan Dataflow::ledger(size_t step) const { return store_.scan({state::prefix(Table::ledger, step)}); }

state::Queue& Dataflow::dirty(size_t step) { return *dirty_.at(step); }

void Dataflow::dirty_matching_rows(size_t join_number) {
  server_join(join_number)
      .dirty_matching_rows([&](size_t step, std::string_view origin, std::string_view packed_id) {
        dirty(step).push(origin, packed_id);
        store_.commit_if_large();
      });
  store_.commit();
}

std::optional<int64_t> Dataflow::move_clocks(bson::Value values) {
  const std::vector<bson::Value> each = bson::elements_of(values);
  for (size_t i = 0; i < clocks_.size(); ++i) {
    if (!clocks_[i]->can_move_to(each.at(i))) return std::nullopt;
  }
  int64_t documents = 0;
  for (size_t i = 0; i < clocks_.size(); ++i) {
    clocks_[i]->move_to(each[i], [&](size_t step, std::string_view origin, std::string_view packed_id) {
      dirty(step).push(origin, packed_id);
      documents += plan_.steps[step].input ? 1 : 0;
      store_.commit_if_large();
    });
  }
  store_.commit();
  return documents;
}

bool Dataflow::would_clocks_dirty(bson::Value values) const {
  auto clock = clocks_.begin();
  for (const auto& [index, value] : values) {
    if (!(*clock)->can_move_to(value) || (*clock)->has_boundary_before(value)) return true;
    ++clock;
  }
  return false;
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
