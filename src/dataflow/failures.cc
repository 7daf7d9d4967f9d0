#include "dataflow/failures.h"

#include <algorithm>

#include "base/bytes.h"
#include "dataflow/join_keys.h"
#include "dataflow/join_place.h"

namespace viewtide::dataflow {
namespace {

// Keys of the store start with one of these, and the number of a step, a scope or an operator.
enum class Tag : char { input = 'i', partition = 'p', root = 'r', binding = 'b' };
constexpr size_t kTagBytes = 1 + sizeof(uint16_t);

std::string tagged(Tag tag, size_t number, std::string_view key) {
  std::string bytes(1, static_cast<char>(tag));
  append_little_endian(bytes, static_cast<uint16_t>(number));
  return bytes += key;
}

std::string saved(std::span<const Failure> failures) {
  std::string bytes;
  for (const auto& [step, origin, id, error, binding, is_of_partition] : failures) {
    append_little_endian(bytes, static_cast<uint16_t>(step));
    for (const std::string& part : {origin, bson::pack(id), error, binding}) append_sized(bytes, part);
    append_little_endian(bytes, static_cast<uint8_t>(is_of_partition));
  }
  return bytes;
}

Failure read_failure(ByteReader& in) {
  return {in.number<uint16_t>(),   std::string(in.sized()), bson::unpack(in.sized()),
          std::string(in.sized()), std::string(in.sized()), in.number<uint8_t>() != 0};
}

bool have_same_roots(const plan::Step& one, const plan::Step& other) {
  const auto is_in_facet = [](const plan::Step& step) {
    return step.input && step.feeds_facets && !step.side && !step.feeds_server_join;
  };
  return is_in_facet(one) && is_in_facet(other) && one.input == other.input &&
         one.feeds_facets == other.feeds_facets;
}

}  // namespace

Failures::Failures(const plan::Steps& plan, state::Store& store)
    : plan_(plan),
      store_(store),
      is_shared_(plan.steps.size()),
      changed_(store, state::prefix(state::Table::consequences)) {
  for (const plan::Step& step : plan.steps) {
    size_t scope = 0;
    while (scope < step.root && !have_same_roots(plan.steps[scope], plan.steps[step.root])) ++scope;
    if (scope != scopes_.size() && !step.is_run_by_another) is_shared_[scope] = true;
    scopes_.push_back(scope);
  }
}

void Failures::load() {
  if (std::exchange(is_loaded_, true)) return;
  for (state::Scan site = store_.scan({state::prefix(state::Table::failures)}); site.valid(); site.next()) {
    std::vector<Failure>& failures = by_site_[std::string(site.key())];
    for (ByteReader in(site.value()); !in.done();) count(failures.emplace_back(read_failure(in)), 1);
  }
}

void Failures::clear(size_t step, std::span<const std::string> origins) {
  if (by_site_.empty()) return;
  for (const std::string& origin : origins) replace(tagged(Tag::input, step, origin), {});
}

void Failures::note(Failure failure) {
  const std::string site = tagged(Tag::input, failure.step, failure.origin);
  replace(site, {std::move(failure)});
}

void Failures::note_in_partition(size_t op, std::string_view partition, std::vector<Failure> failures) {
  if (!by_site_.empty() || !failures.empty()) {
    replace(tagged(Tag::partition, op, partition), std::move(failures));
  }
}

void Failures::replace(const std::string& site, std::vector<Failure> failures) {
  const auto former = by_site_.extract(site);
  if (!former && failures.empty()) return;
  const auto count_all = [&](std::span<const Failure> all, int change) {
    for (const Failure& failure : all) {
      if (const std::string key = count(failure, change); !key.empty()) {
        changed_.push(key, bson::pack(failure.id));
      }
    }
  };
  count_all(failures, 1);
  if (former) count_all(former.mapped(), -1);

  const std::string table = state::prefix(state::Table::failures);
  if (failures.empty()) return store_.batch().erase({table, site});
  store_.batch().put({table, site}, saved(failures));
  by_site_.emplace(site, std::move(failures));
  // No quarantine bounds these, since the rows that meet them come later.
  constexpr size_t kMostInSides = 2000;
  if (in_sides_ > kMostInSides) throw NeedsServerJoins("a join's pipeline fails on thousands of documents");
}

std::string Failures::count(const Failure& failure, int change) {
  const plan::Step& step = plan_.steps[failure.step];
  if (step.side) {
    if (step.side->met_by == plan::Step::Side::MetBy::unknown) {
      throw NeedsServerJoins("a join's pipeline fails on a document that no row may need: " + failure.error);
    }
    const Subject subject{step.side->join, failure.binding};
    std::multiset<std::string>& errors = bindings_[subject];
    const std::string shown = errors.empty() ? "" : *errors.begin();
    change > 0 ? errors.insert(failure.error) : errors.erase(errors.find(failure.error));
    in_sides_ += change;
    const bool is_same = !errors.empty() && *errors.begin() == shown;
    if (errors.empty()) bindings_.erase(subject);
    return is_same ? "" : tagged(Tag::binding, subject.first, subject.second);
  }
  if (failure.is_of_partition || !is_shared_[scopes_[failure.step]]) return "";
  const Subject subject{scopes_[failure.step], root_of(plan_, failure.step, failure.origin)};
  const int total = roots_[subject] += change;
  if (total == 0) roots_.erase(subject);
  return total == 0 || total == change ? tagged(Tag::root, subject.first, subject.second) : "";
}

void Failures::for_each(const std::function<void(const Failure&)>& visit) const {
  for (const auto& [site, failures] : by_site_) std::ranges::for_each(failures, visit);
}

// The steps before it keep the rows, so that a failure among them can be evaluated again.
bool Failures::is_last_of_chain(size_t step) const {
  return !std::holds_alternative<plan::JoinInput>(plan_.operators[plan_.steps[step].op].kind);
}

bool Failures::leaves_out(size_t step, std::string_view origin) const {
  return !roots_.empty() && is_last_of_chain(step) &&
         roots_.contains({scopes_[step], std::string(root_of(plan_, step, origin))});
}

bool Failures::has_any_in_partition(size_t op, std::string_view partition) const {
  return by_site_.contains(tagged(Tag::partition, op, partition));
}

bool Failures::has_any_in_side_of(size_t join) const {
  const auto first = bindings_.lower_bound({join, ""});
  return first != bindings_.end() && first->first.first == join;
}

const std::string* Failures::met_by(size_t join, std::string_view binding) const {
  if (bindings_.empty()) return nullptr;
  for (const std::string_view key : {std::string_view(), binding}) {
    if (const auto errors = bindings_.find({join, std::string(key)}); errors != bindings_.end()) {
      return &*errors->second.begin();
    }
  }
  return nullptr;
}

bool Failures::take_consequences(const Consequences& consequences) {
  state::Scan entry = changed_.scan();
  if (!entry.valid()) return false;
  for (; entry.valid(); entry.next()) {
    const size_t number = viewtide::load<uint16_t>(entry.key().data() + 1);
    const std::string_view key = entry.key().substr(kTagBytes);
    if (static_cast<Tag>(entry.key().front()) == Tag::binding) {
      consequences.binding(number, key);
      continue;
    }
    for (size_t step = 0; step < scopes_.size(); ++step) {
      if (scopes_[step] == number && is_last_of_chain(step) && !plan_.steps[step].is_run_by_another) {
        consequences.root(step, key, entry.value());
      }
    }
  }
  store_.commit();
  changed_.clear();
  return true;
}

}  // namespace viewtide::dataflow
