#include "dataflow/operators/window.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "base/bytes.h"
#include "base/hash.h"
#include "state/lookup.h"

namespace viewtide::dataflow {
namespace {

// A member is stored as the length of its order, and its row. A result is its row, with its size, and then
// the running totals after it.
size_t order_length_in(std::string_view member) { return load<uint32_t>(member.data()); }
bson::Value row_in(std::string_view member) {
  return {bson::Type::document, member.substr(sizeof(uint32_t))};
}

// Is shown members one after the other, and tells how long they are within a frame's reach of the first.
class Reach {
 public:
  explicit Reach(const plan::Window& plan) : plan_(&plan) {}

  bool covers(bson::Value row) {
    const double value = plan_->width ? position_of(row.at_path(plan_->sorted_path)) : 0;
    if (seen_ == 0) first_ = value;
    // A double may have rounded the values. One that is no number is always covered.
    constexpr double kSlack = 1e-12;
    const double width = plan_->width.value_or(0);
    return seen_++ <= plan_->rows ||
           (plan_->width && !(std::abs(value - first_) > width + kSlack * (width + std::abs(value))));
  }

 private:
  static double position_of(bson::Value value) {
    if (value.is(bson::Type::date)) return static_cast<double>(value.as_date().time_since_epoch().count());
    return value.is_number() ? value.as_double() : NAN;
  }

  const plan::Window* plan_;
  int64_t seen_ = 0;
  double first_ = 0;
};

}  // namespace

Window::Window(const plan::Window& plan, state::Store& store, size_t number, state::Queue& changed)
    : plan_(plan),
      store_(store),
      members_(state::prefix(state::Table::members, number)),
      results_(state::prefix(state::Table::results, number)),
      stale_(store, state::prefix(state::Table::stale, number)),
      changed_(changed) {}

// The row's digest, and its partition.
std::string Window::contribution(const Member& /*member*/, bson::Value evaluated) const {
  const bson::Value key = evaluated["key"];
  return digest(evaluated["row"].bytes()) + bson::pack(key.present() ? key : bson::kNull);
}

void Window::add(const Member& member, bson::Value evaluated, std::string_view contribution) {
  const std::string_view packed_id = contribution.substr(kDigestBytes);
  const std::string partition = bson::ordered_key(bson::unpack(packed_id));
  const std::string place = member.place();
  std::string stored;
  append_little_endian(stored, static_cast<uint32_t>(member.order.size()));
  store_.batch().put({members_, partition, place}, stored += evaluated["row"].bytes());
  touch(partition, place, packed_id);
}

void Window::remove(const Member& member, std::string_view contribution) {
  const std::string_view packed_id = contribution.substr(kDigestBytes);
  const std::string partition = bson::ordered_key(bson::unpack(packed_id));
  const std::string place = member.place();
  const std::string key = result_key(partition, place, member.order.size());
  store_.batch().erase({members_, partition, place});
  store_.batch().erase({results_, key});
  changed_.push(key, bson::pack({}));
  touch(partition, place, packed_id);
}

// A build need not note each place.
void Window::touch(std::string_view partition, std::string_view place, std::string_view packed_id) {
  if (!has_results_) has_results_ = store_.scan({results_}).valid();
  stale_.push(std::string(partition) += *has_results_ ? place : "", packed_id);
}

// Where nothing later depends on it, a key leaves the order out, so a row that moves keeps its identity.
std::string Window::result_key(std::string_view partition, std::string_view place,
                               size_t order_length) const {
  return std::string(partition) += place.substr(plan_.keeps_order ? 0 : order_length);
}

InnerOperator::Rows Window::rows() {
  return [results = std::make_shared<state::Lookup>(store_, results_)](std::string_view key) {
    const std::string stored = results->value(key);
    return stored.empty() ? bson::Owned()
                          : bson::Owned(bson::Value(bson::Type::document, ByteReader(stored).sized()));
  };
}

std::string Window::reach_back(std::string_view partition, std::string place) const {
  if (place.empty() || (plan_.rows == 0 && !plan_.width)) return place;
  Reach reach(plan_);
  for (state::Scan member = store_.scan_back({members_, partition}, place);
       member.valid() && reach.covers(row_in(member.value())); member.next()) {
    place = member.key();
  }
  return place;
}

bool Window::load_totals(std::string_view partition, std::string_view place, Run& run) const {
  if (plan_.running.empty() || place.empty()) return true;
  const state::Scan before = store_.scan_back({members_, partition}, place);
  if (!before.valid()) return true;
  const auto result =
      store_.get({results_, result_key(partition, before.key(), order_length_in(before.value()))});
  if (!result) return false;
  const std::string_view row = ByteReader(*result).sized();
  const std::string_view totals = std::string_view(*result).substr(row.data() + row.size() - result->data());
  run.has_seeds = !totals.empty();
  if (run.has_seeds) run.totals.load(totals);
  return run.has_seeds;
}

bool Window::Work::pass_changes_through(std::string_view key) {
  const size_t before = changes.size();
  while (!changes.empty() && changes.front() <= key) changes.pop_front();
  return changes.size() < before;
}

// The key of the first row whose result may have changed.
std::string Window::take_first_stale(Work& work) const {
  if (const auto resume = std::exchange(work.resume, std::nullopt)) {
    return work.changes.emplace_front(*resume);
  }
  return reach_back(work.partition, work.is_whole ? "" : work.changes.front());
}

Window::Run Window::take_run(Work& work) const {
  constexpr size_t kRunBytes = size_t{2} << 20U;
  Run run{.totals = RunningTotals(plan_.running), .is_new = work.is_whole};
  const bool goes_to_end = work.is_whole || !plan_.running.empty();
  const std::string first = take_first_stale(work);
  std::string start = reach_back(work.partition, first);
  // Without totals to go on from, the run is all of the partition.
  const bool can_be_cut = load_totals(work.partition, start, run);
  if (!can_be_cut) start.clear();

  std::optional<Reach> of_change;
  std::optional<Reach> of_last_stale;
  size_t bytes_before = 0;
  for (state::Scan member = store_.scan({members_, work.partition}, start); member.valid(); member.next()) {
    const bson::Value row = row_in(member.value());
    if (member.key() < first) {
      bytes_before += row.bytes().size();
    } else if (!of_last_stale) {
      if (work.pass_changes_through(member.key())) of_change.emplace(plan_);
      const bool is_stale = goes_to_end || !of_change || of_change->covers(row);
      const bool is_cut = is_stale && can_be_cut && run.bytes > kRunBytes + 2 * bytes_before;
      if (is_cut) work.resume = member.key();
      if (is_cut || !is_stale) of_last_stale.emplace(plan_);
    }
    if (of_last_stale && !of_last_stale->covers(row)) return run;
    const bool is_kept = member.key() >= first && !of_last_stale;
    run.result_keys.push_back(
        is_kept ? result_key(work.partition, member.key(), order_length_in(member.value())) : "");
    run.bytes += run.rows.emplace_back(row).bytes().size();
  }
  if (!of_last_stale) work.changes.clear();
  return run;
}

void Window::read_formers(std::span<Run* const> runs) const {
  std::vector<std::pair<std::string_view, std::string*>> wanted;
  for (Run* run : runs) {
    if (!run->formers.empty()) continue;
    run->formers.resize(run->result_keys.size());
    for (size_t i = 0; i < run->formers.size() && !run->is_new; ++i) {
      if (!run->result_keys[i].empty()) wanted.emplace_back(run->result_keys[i], &run->formers[i]);
    }
  }
  std::ranges::sort(wanted);
  std::vector<std::string> keys;
  keys.reserve(wanted.size());
  for (const auto& [key, former] : wanted) keys.emplace_back(key);
  std::vector<std::string> stored = store_.get_sorted(results_, keys);
  for (size_t i = 0; i < wanted.size(); ++i) *wanted[i].second = std::move(stored[i]);
}

void Window::put(Run& run, std::span<const bson::Value> results) {
  for (size_t i = 0; i < results.size(); ++i) {
    const bson::Owned row = run.totals.advance(results[i]["row"], results[i]["arguments"]);
    const std::string& key = run.result_keys[i];
    if (key.empty()) continue;
    std::string stored;
    append_sized(stored, row.bytes());
    const std::string& former = run.formers.at(i);
    if (!former.starts_with(stored)) changed_.push(key, bson::pack(row["_id"]));
    stored += run.totals.save();
    if (former != stored) store_.batch().put({results_, key}, stored);
  }
}

void Window::erase_results(std::string_view partition) {
  for (state::Scan result = store_.scan({results_, partition}); result.valid(); result.next()) {
    const std::string key = std::string(partition) += result.key();
    store_.batch().erase({results_, key});
    changed_.push(key, bson::pack({}));
    store_.commit_if_large();
  }
}

}  // namespace viewtide::dataflow
