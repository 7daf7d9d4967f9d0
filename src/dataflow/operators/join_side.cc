#include "dataflow/operators/join_side.h"

#include "base/bytes.h"

namespace viewtide::dataflow {

JoinSide::Entry JoinSide::Entry::read(std::string_view stored) {
  ByteReader in(stored);
  return {in.sized(), in.sized(), in.sized(), {bson::Type::document, in.sized()}};
}

bool JoinSide::Entry::shares_key_with(const Entry& other) const {
  ByteReader ours(keys);
  ByteReader theirs(other.keys);
  std::string_view their_key;
  while (!ours.done()) {
    const std::string_view key = ours.sized();
    while (their_key < key && !theirs.done()) their_key = theirs.sized();
    if (their_key == key) return true;
  }
  return false;
}

JoinSide::JoinSide(state::Store& store, size_t op, Tables tables)
    : store_(store),
      rows_(state::prefix(tables.rows, op)),
      index_(state::prefix(tables.index, op)),
      unmet_(store, state::prefix(tables.unmet, op)) {}

void JoinSide::put(std::string_view place, const Entry& entry) {
  std::string stored;
  for (const std::string_view part : {entry.keys, entry.packed_id, entry.binding, entry.row.bytes()}) {
    append_sized(stored, part);
  }
  store_.batch().put({rows_, place}, stored);
  for (ByteReader keys(entry.keys); !keys.done();) {
    store_.batch().put({index_, keys.sized(), place}, entry.packed_id);
  }
}

void JoinSide::erase(std::string_view place, std::string_view keys) {
  store_.batch().erase({rows_, place});
  for (ByteReader each(keys); !each.done();) store_.batch().erase({index_, each.sized(), place});
}

void JoinSide::note_unmet(std::string_view place, std::string_view keys, std::string_view packed_id) {
  for (ByteReader each(keys); !each.done();) {
    const std::string_view key = each.sized();
    unmet_.push(std::string(key) += place, std::string(1, static_cast<char>(key.size())) += packed_id);
  }
}

std::string listed_keys(std::span<const std::string> keys) {
  std::string listed;
  for (const std::string& key : keys) append_sized(listed, key);
  return listed;
}

}  // namespace viewtide::dataflow
