#include "dataflow/operators/join_input.h"

#include "base/bytes.h"
#include "base/hash.h"
#include "dataflow/join_keys.h"
#include "state/lookup.h"

namespace viewtide::dataflow {
namespace {

// A binding's id goes through the server as binary data, which no collation touches. These are its bytes.
std::string id_of_binding(std::string_view binding) {
  std::string id;
  append_little_endian(id, static_cast<uint32_t>(kDigestBytes));
  return (id += '\0') += digest(binding);
}

// A contribution is a digest, then these.
struct LeftContribution {
  std::string_view keys;
  std::string_view packed_id;

  explicit LeftContribution(std::string_view contribution)
      : keys(ByteReader(contribution.substr(kDigestBytes)).sized()),
        packed_id(contribution.substr(keys.data() + keys.size() - contribution.data())) {}
};

}  // namespace

JoinInput::JoinInput(const plan::JoinInput& plan, bson::Collation collation, state::Store& store,
                     size_t number)
    : plan_(plan),
      collation_(std::move(collation)),
      store_(store),
      touched_(store, state::prefix(state::Table::stale, number)) {}

std::string JoinInput::binding_of(bson::Value evaluated) const {
  std::string binding;
  append_sized(binding, listed_keys(join_keys(evaluated["key"], plan_.key, collation_)));
  append_sized(binding, bson::pack(evaluated["key"]["vars"]));
  return binding;
}

std::string JoinInput::contribution(const Member& member, bson::Value evaluated) const {
  std::string contribution = digest(evaluated["row"].bytes());
  append_sized(contribution,
               listed_keys(plan_.makes_bindings ? std::vector{id_of_binding(binding_of(evaluated))}
                                                : join_keys(evaluated["key"], plan_.key, collation_)));
  return contribution + bson::pack(member.origin_id);
}

void JoinInput::add(const Member& member, bson::Value evaluated, std::string_view contribution) {
  const LeftContribution left(contribution);
  const std::string binding = plan_.makes_bindings ? binding_of(evaluated) : "";
  of_rows_->add_left(member.place(), {left.keys, left.packed_id, binding, evaluated["row"]});
  if (plan_.makes_bindings) touched_.push(ByteReader(left.keys).sized(), "");
}

void JoinInput::remove(const Member& member, std::string_view contribution) {
  const LeftContribution left(contribution);
  of_rows_->remove_left(member.place(), left.keys, left.packed_id);
  if (plan_.makes_bindings) touched_.push(ByteReader(left.keys).sized(), "");
}

void JoinInput::list_compared(bson::Value evaluated, std::vector<bson::Value>& values) const {
  list_key_values(evaluated["key"], plan_.key, values);
}

void JoinInput::catch_up() {
  const std::string no_id = bson::pack({});
  state::Scan members = of_rows_->left().index();
  state::Lookup bindings(store_, of_bindings_->left().rows_prefix());
  state::Scan entry = touched_.scan();
  for (; entry.valid() && !store_.batch().is_large(); entry.next()) {
    const std::string_view id = entry.key();
    members.skip_to(id);
    const bool has_members = members.valid() && members.key().starts_with(id);
    const std::string known = bindings.value(id);
    if (has_members && known.empty()) {
      const std::string member = of_rows_->left().get(members.key().substr(id.size())).value();
      ByteReader binding(JoinSide::Entry::read(member).binding);
      const std::string_view keys = binding.sized();
      const bson::Owned row =
          bson::doc({{"id", bson::Value(bson::Type::binary, id)}, {"vars", bson::unpack(binding.sized())}});
      of_bindings_->add_left(id, {.keys = keys, .packed_id = no_id, .row = row});
    } else if (!has_members && !known.empty()) {
      of_bindings_->remove_left(id, JoinSide::Entry::read(known).keys, no_id);
    }
    touched_.erase(id);
  }
  if (!entry.valid()) touched_.start_next_round();
}

}  // namespace viewtide::dataflow
