#include "dataflow/operators/span.h"

#include "base/bytes.h"
#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "state/layout.h"

namespace viewtide::dataflow {
namespace {

constexpr std::string_view kAscending = "a";
constexpr std::string_view kDescending = "d";
constexpr std::string_view kPartitions = "p";
constexpr std::string_view kLastSeen = "s";

std::string key_in(std::string_view direction, const Member& member, bson::Value value) {
  std::string key = bson::ordered_key(value);
  if (direction == kDescending) invert_from(key, 0);
  return key + member.place();
}

}  // namespace

Span::Span(state::Store& store, size_t op) : store_(store), prefix_(state::prefix(state::Table::span, op)) {}

void Span::add(const Member& member, bson::Value value, std::string_view partition, bson::Value key) {
  store_.batch().put({prefix_, kPartitions, partition}, bson::pack(key));
  if (!value.is_number() && !value.is(bson::Type::date)) return;
  for (const std::string_view direction : {kAscending, kDescending}) {
    store_.batch().put({prefix_, direction, key_in(direction, member, value)}, bson::pack(value));
  }
}

void Span::remove(const Member& member, bson::Value value) {
  for (const std::string_view direction : {kAscending, kDescending}) {
    store_.batch().erase({prefix_, direction, key_in(direction, member, value)});
  }
}

bson::Owned Span::extremes() const {
  bson::ArrayBuilder both;
  for (const std::string_view direction : {kAscending, kDescending}) {
    if (const state::Scan first = store_.scan({prefix_, direction}); first.valid()) {
      both.add(bson::unpack(first.value()));
    }
  }
  return both.finish();
}

void Span::for_each_partition_if_changed(const std::function<bool(std::string_view, bson::Value)>& stays) {
  const bson::Owned now = extremes();
  if (store_.get({prefix_, kLastSeen}) == now.bytes()) return;
  for (state::Scan entry = store_.scan({prefix_, kPartitions}); entry.valid(); entry.next()) {
    if (!stays(entry.key(), bson::unpack(entry.value()))) {
      store_.batch().erase({prefix_, kPartitions, entry.key()});
    }
    store_.commit_if_large();
  }
  store_.batch().put({prefix_, kLastSeen}, now.bytes());
}

}  // namespace viewtide::dataflow
