#include "dataflow/operators/skip.h"

#include <set>

#include "base/hash.h"
#include "bson/ordered_key.h"
#include "state/layout.h"

namespace viewtide::dataflow {

Skip::Skip(const plan::Skip& plan, state::Store& store, size_t number, state::Queue& changed)
    : plan_(plan),
      store_(store),
      members_(state::prefix(state::Table::members, number)),
      results_(state::prefix(state::Table::results, number)),
      skipped_(state::prefix(state::Table::skipped, number)),
      stale_(store, state::prefix(state::Table::stale, number)),
      changed_(changed) {}

std::string Skip::contribution(const Member& /*member*/, bson::Value evaluated) const {
  return digest(evaluated["row"].bytes());
}

// Where nothing later depends on the order, a row that moves keeps its identity.
std::string Skip::key_of(const Member& member) const {
  return bson::ordered_key(bson::kNull) + member.place().substr(plan_.keeps_order ? 0 : member.order.size());
}

void Skip::add(const Member& member, bson::Value evaluated, std::string_view /*contribution*/) {
  const std::string key = key_of(member);
  store_.batch().put({members_, member.place()}, key);
  store_.batch().put({results_, key}, evaluated["row"].bytes());
  changed_.push(key, bson::pack(evaluated["row"]["_id"]));
  stale_.push("all", "");
}

void Skip::remove(const Member& member, std::string_view /*contribution*/) {
  const std::string key = key_of(member);
  store_.batch().erase({members_, member.place()});
  store_.batch().erase({results_, key});
  changed_.push(key, bson::pack({}));
  stale_.push("all", "");
}

void Skip::catch_up() {
  std::set<std::string, std::less<>> entering;
  for (state::Scan member = store_.scan({members_}); member.valid() && std::ssize(entering) < plan_.count;
       member.next()) {
    entering.emplace(member.value());
  }
  for (state::Scan skipped = store_.scan({skipped_}); skipped.valid(); skipped.next()) {
    if (entering.erase(std::string(skipped.key())) > 0) continue;
    note_changed(skipped.key());
    store_.batch().erase({skipped_, skipped.key()});
  }
  for (const std::string& key : entering) {
    note_changed(key);
    store_.batch().put({skipped_, key}, "");
  }
  stale_.erase("all");
}

void Skip::note_changed(std::string_view key) {
  store_.commit_if_large();
  const std::optional<std::string> row = store_.get({results_, key});
  changed_.push(key, bson::pack(row ? bson::Value(bson::Type::document, *row)["_id"] : bson::Value()));
}

InnerOperator::Rows Skip::rows() {
  return [this](std::string_view key) {
    std::optional<std::string> row = store_.get({skipped_, key}) ? std::nullopt : store_.get({results_, key});
    return row ? bson::Owned(bson::Type::document, std::move(*row)) : bson::Owned();
  };
}

bool Skip::has_row(std::string_view key) const {
  return store_.get({results_, key}) && !store_.get({skipped_, key});
}

}  // namespace viewtide::dataflow
