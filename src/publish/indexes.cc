#include "publish/indexes.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/hash.h"
#include "base/text.h"
#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "bson/print.h"
#include "control/scratch.h"

namespace viewtide::publish {
namespace {

using bson::doc;
using bson::Owned;

// The name that drivers and the shell give, so that creating the same index by hand is no conflict.
Owned named(bson::Value index) {
  if (index["name"].present()) return index;
  std::vector<std::string> parts;
  for (const auto& [field, kind] : index["key"]) {
    parts.push_back(fmt::format(
        "{}_{}", field, kind.is_number() ? std::to_string(kind.as_int64()) : std::string(kind.as_string())));
  }
  return bson::with(index, "name", join(parts, "_"));
}

bool satisfies(bson::Value existing, bson::Value wanted) {
  for (const auto& [option, value] : wanted) {
    if (option != "name" && bson::ordered_key(value) != bson::ordered_key(existing[option])) return false;
  }
  return true;
}

}  // namespace

std::vector<Owned> wanted_indexes(const config::View& view, const plan::Ownership& owns) {
  std::vector<Owned> indexes;
  if (!one_of("_id", view.key) && owns.inserts) {
    bson::DocumentBuilder key;
    for (const std::string& field : view.key) key.add(field, 1);
    Owned index =
        named(doc({{"key", key.finish()}, {"unique", true}, {"partialFilterExpression", owns.filter}}));
    // Another view may have the same key for other rows.
    if (owns.filter.present()) {
      index = bson::with(
          index, "name",
          fmt::format("{}_{}", index["name"].as_string(), to_hex(digest(owns.filter.bytes())).substr(0, 8)));
    }
    indexes.push_back(std::move(index));
  }
  for (const Owned& index : view.indexes) {
    if (indexes.empty() || !satisfies(indexes.front(), index)) indexes.push_back(named(index));
  }
  return indexes;
}

std::vector<Owned> missing_indexes(const std::vector<Owned>& wanted, const std::vector<Owned>& existing) {
  std::vector<Owned> missing = wanted;
  std::erase_if(missing, [&](const Owned& index) {
    // The index that a $merge has used on the whole collection does for a part of it.
    std::vector<std::string> fields;
    for (const bson::Field& field : index["key"]) fields.emplace_back(field.name);
    const bool is_partial_key = index["unique"].is_truthy() && index["partialFilterExpression"].present();
    return std::ranges::any_of(existing, [&](const Owned& other) { return satisfies(other, index); }) ||
           (is_partial_key && mongo::has_unique_index(existing, fields));
  });
  return missing;
}

void create_indexes(mongo::Client& client, const control::Fence& fence, const mongo::Namespace& collection,
                    const std::vector<Owned>& indexes) {
  // Left out, it is every voting member, and the build waits without end for one that is down.
  const Owned quorum = fence.is_replicated() ? Owned("majority") : Owned();
  for (const Owned& index : indexes) {
    try {
      client.run_durably(collection.database, doc({{"createIndexes", collection.collection},
                                                   {"indexes", bson::array({index})},
                                                   {"commitQuorum", quorum}}));
    } catch (const mongo::Error& error) {
      if (error.fault() != mongo::Fault::rejected) throw;
      // Only a duplicate key is the fault of a row.
      throw mongo::Error(
          error.code() == mongo::code::kDuplicateKey ? error.fault() : mongo::Fault::server_trouble,
          error.code(),
          fmt::format("cannot create the index {}: {}. Change `indexes` or `key`, or drop the index that is "
                      "in the way",
                      bson::to_brief_text(index), error.what()));
    }
  }
}

void try_indexes(mongo::Client& client, const config::View& view, const plan::Ownership& owns) {
  if (view.indexes.empty()) return;
  const control::ScratchCollection trial(client, control::RecordId::of(view));
  client.run_unconfirmed(view.target.database,
                         doc({{"createIndexes", trial.name().collection},
                              {"indexes", bson::array_of(wanted_indexes(view, owns))}}));
}

void align_indexes(mongo::Client& client, control::Fence& fence, const std::vector<Owned>& wanted,
                   const mongo::Collection& target, std::vector<Owned>& ours) {
  if (wanted.empty() && ours.empty()) return;
  std::vector<Owned> existing = mongo::list_indexes(client, target);
  const auto has_name = [](const Owned& index) {
    return [&index](const Owned& other) { return other["name"] == index["name"]; };
  };

  std::vector<Owned> kept;
  for (const Owned& index : ours) {
    if (one_of(index, wanted)) {
      kept.push_back(index);
    } else if (std::erase_if(existing, has_name(index)) > 0) {
      fence.set(doc());  // a worker that has lost the view must not drop its successor's index
      client.run_durably(target.name.database,
                         doc({{"dropIndexes", target.name.collection}, {"index", index["name"]}}));
    }
  }
  // The server lists some indexes, such as text ones, in other words than they were asked for.
  std::vector<Owned> missing = missing_indexes(wanted, existing);
  std::erase_if(missing, [&](const Owned& index) {
    return one_of(index, kept) && std::ranges::any_of(existing, has_name(index));
  });
  for (const Owned& index : missing) {
    if (!one_of(index, kept) && std::ranges::none_of(existing, has_name(index))) kept.push_back(index);
  }
  if (kept != ours) fence.set(doc("indexes", bson::array_of(kept)));
  ours = std::move(kept);
  create_indexes(client, fence, target.name, missing);
}

}  // namespace viewtide::publish
