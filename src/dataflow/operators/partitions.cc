#include "dataflow/operators/partitions.h"

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "base/hash.h"
#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "state/layout.h"
#include "state/lookup.h"

namespace viewtide::dataflow {
namespace {

using Identity = plan::Partitions::Identity;

// A member that carries a failure is stored as a row with this field, which no user's row has.
constexpr std::string_view kFailureField = plan::kOriginField;

bson::Value payload_of(bson::Value evaluated) {
  return evaluated[evaluated["row"].present() ? "row" : "failure"];
}

// A contribution is the row's digest, its value at the spanned path, and its partition.
bson::Value spanned_in(std::string_view contribution) {
  return bson::unpack(ByteReader(contribution.substr(kDigestBytes)).sized());
}

bson::Value partition_in(std::string_view contribution) {
  const std::string_view spanned = ByteReader(contribution.substr(kDigestBytes)).sized();
  return bson::unpack(contribution.substr(spanned.data() + spanned.size() - contribution.data()));
}

}  // namespace

Partitions::Partitions(const plan::Partitions& plan, bson::Collation collation, state::Store& store,
                       size_t number, state::Queue& changed)
    : plan_(plan),
      collation_(std::move(collation)),
      store_(store),
      members_(state::prefix(state::Table::members, number)),
      results_(state::prefix(state::Table::results, number)),
      span_(store, number),
      stale_(store, state::prefix(state::Table::stale, number)),
      changed_(changed) {}

std::string Partitions::contribution(const Member& /*member*/, bson::Value evaluated) const {
  const bson::Value key = evaluated["key"];
  const bson::Value instant = evaluated["instant"];
  const std::string_view row = payload_of(evaluated).bytes();
  std::string contribution = instant.present() ? digest(digest(row) += instant.bytes()) : digest(row);
  append_sized(contribution,
               plan_.spanned_path.empty() ? "" : bson::pack(evaluated["row"].at_path(plan_.spanned_path)));
  return contribution + bson::pack(key.present() ? key : bson::kNull);
}

void Partitions::add(const Member& member, bson::Value evaluated, std::string_view contribution) {
  std::string stored;
  append_little_endian(stored, static_cast<uint32_t>(member.order.size()));
  const bson::Value payload = payload_of(evaluated);
  if (payload.is(bson::Type::document)) {
    stored += payload.bytes();
  } else {
    const int32_t branch = member.branch_number();
    stored += bson::doc({{kFailureField, payload},
                         {"_id", member.origin_id},
                         {"origin", member.origin},
                         {"branch", branch}})
                  .bytes();
  }
  const std::string partition = touch(partition_in(contribution));
  store_.batch().put({members_, partition, member.place()}, stored);
  if (!plan_.spanned_path.empty()) {
    span_.add(member, spanned_in(contribution), partition, partition_in(contribution));
  }
}

void Partitions::remove(const Member& member, std::string_view contribution) {
  store_.batch().erase({members_, touch(partition_in(contribution)), member.place()});
  if (!plan_.spanned_path.empty()) span_.remove(member, spanned_in(contribution));
}

void Partitions::expect(std::span<const std::string_view> contributions) {
  if (collation_.is_simple()) return;
  std::vector<bson::Value> keys(contributions.size());
  std::ranges::transform(contributions, keys.begin(), partition_in);
  collation_.expect(keys);
}

void Partitions::start() {
  if (plan_.key_of_nothing.present()) touch(plan_.key_of_nothing);
}

std::vector<bson::Owned> Partitions::extra_rows() const {
  std::vector<bson::Owned> rows;
  const bson::Owned extremes = plan_.spanned_path.empty() ? bson::Owned() : span_.extremes();
  for (const auto& [index, value] : extremes) {
    rows.push_back(bson::doc({{plan::kOriginField, nullptr}, {"extreme", value}}));
  }
  return rows;
}

void Partitions::widen_stale() {
  if (!plan_.key_of_nothing.present()) return;
  if (!plan_.spanned_path.empty()) {
    span_.for_each_partition_if_changed([&](std::string_view partition, bson::Value key) {
      const bool exists = store_.scan({members_, partition}).valid();
      if (exists) stale_.push(partition, bson::pack(key));
      return exists;
    });
  }
  const std::string key = key_of_partition(plan_.key_of_nothing);
  const bool has_rows_of_nothing =
      store_.scan({results_, key}).valid() && !store_.scan({members_, key}).valid();
  if (has_rows_of_nothing == has_members()) touch(plan_.key_of_nothing);
  store_.commit();
}

std::string Partitions::key_of_result(bson::Value identity) const {
  const std::string only_partition =
      plan_.identity == Identity::partition ? "" : bson::ordered_key(bson::kNull);
  return only_partition + collation_.ordered_key(identity);
}

std::string Partitions::key_of_partition(bson::Value partition) const {
  if (plan_.identity != Identity::position) return collation_.ordered_key(partition);
  std::string key = key_of_result(partition);
  key.pop_back();  // the end of the array
  return key;
}

std::string Partitions::touch(bson::Value partition) {
  std::string key = key_of_partition(partition);
  stale_.push(key, bson::pack(partition));
  return key;
}

InnerOperator::Rows Partitions::rows() {
  return [results = std::make_shared<state::Lookup>(store_, results_)](std::string_view key) {
    std::string stored = results->value(key);
    return stored.empty() ? bson::Owned() : bson::Owned(bson::Type::document, std::move(stored));
  };
}

std::vector<Partitions::Failure> Partitions::apply_limit(const std::string& partition, size_t most) {
  std::vector<Failure> failures;
  const auto [skip, limit] = plan_.limit.value_or(plan::Partitions::Limit{});
  Revision revision(*this, {&partition, 1});
  int64_t position = -skip;
  Members(*this).for_each(partition, [&, limit = limit](std::string_view key, bson::Value row) {
    if (row.first_name() == kFailureField) {
      if (failures.size() < most) {
        failures.push_back({static_cast<size_t>(row["branch"].as_int64()),
                            std::string(row["origin"].as_string()), row["_id"],
                            std::string(row.first().as_string())});
      }
      return true;
    }
    if (position >= 0) revision.put(key, row);
    store_.commit_if_large();
    return ++position < limit;
  });
  revision.finish();
  return failures;
}

Partitions::Members::Members(const Partitions& owner)
    : keeps_order_(owner.plan_.keeps_order), scan_(owner.store_.scan({owner.members_})) {}

// Where nothing later depends on it, a result's key leaves the order out, so a row that moves keeps its
// identity.
void Partitions::Members::for_each(std::string_view partition,
                                   const std::function<bool(std::string_view, bson::Value)>& visit) {
  std::string key;
  for (scan_.skip_to(partition); scan_.valid() && scan_.key().starts_with(partition); scan_.next()) {
    key = scan_.key();
    if (!keeps_order_) key.erase(partition.size(), load<uint32_t>(scan_.value().data()));
    if (!visit(key, {bson::Type::document, scan_.value().substr(sizeof(uint32_t))})) return;
  }
}

Partitions::Revision::Revision(Partitions& owner, std::span<const std::string> partitions) : owner_(owner) {
  state::Scan results = owner.store_.scan({owner.results_}, partitions.front());
  for (const std::string& partition : partitions) {
    for (results.skip_to(partition); results.valid() && results.key().starts_with(partition);
         results.next()) {
      const bson::Value row(bson::Type::document, results.value());
      former_.emplace(results.key(), Former{digest(row.bytes()), bson::pack(row["_id"])});
    }
  }
}

void Partitions::Revision::put(std::string_view key, bson::Value row) {
  const auto former = former_.extract(std::string(key));
  if (former && former.mapped().digest == digest(row.bytes())) return;
  owner_.store_.batch().put({owner_.results_, key}, row.bytes());
  owner_.changed_.push(key, bson::pack(row["_id"]));
}

void Partitions::Revision::finish() {
  for (const auto& [key, former] : std::exchange(former_, {})) {
    owner_.store_.batch().erase({owner_.results_, key});
    owner_.changed_.push(key, former.packed_id);
  }
}

}  // namespace viewtide::dataflow
