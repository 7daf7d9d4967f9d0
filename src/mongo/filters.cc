#include "mongo/filters.h"

#include <cmath>

#include "bson/builder.h"
#include "bson/ordered_key.h"

namespace viewtide::mongo {

using bson::doc;
using bson::Type;

namespace {

// By itself or under $in, a regular expression is run and a document may be taken for operators. Under $eq,
// neither.
bool looks_like_syntax(bson::Value value) {
  return value.is(Type::regex) || value.first_name().starts_with('$');
}

}  // namespace

bson::Owned equals(std::string_view field, bson::Value value) {
  if (!looks_like_syntax(value)) return doc(field, value);
  // Given $eq and a DBRef, 8.3 takes its shortcut for _id and then fails on the reference's fields.
  return doc(field, value.is(Type::regex) ? doc("$eq", value) : doc({{"$gte", value}, {"$lte", value}}));
}

bson::Owned equals_any(std::string_view field, std::span<const bson::Value> values) {
  bson::ArrayBuilder plain;
  bson::ArrayBuilder alternatives;
  for (const bson::Value value : values) {
    if (looks_like_syntax(value)) {
      alternatives.add(equals(field, value));
    } else {
      plain.add(value);
    }
  }
  bson::Owned listed = doc(field, doc("$in", plain.finish()));
  return alternatives.count() == 0 ? listed : doc("$or", alternatives.add(listed).finish());
}

bson::Owned documents_with_ids(const Collection& collection, std::span<const bson::Value> ids) {
  using bson::array;
  if (!collection.clustered() || collection.kind != Kind::collection) {
    return array({doc("$match", equals_any("_id", ids))});
  }
  // In a clustered collection $in may scan, even for one _id or none, so each is looked up by itself.
  return array({doc("$limit", 1), doc("$replaceWith", doc("id", bson::literal(bson::array_of(ids)))),
                doc("$unwind", "$id"),
                doc("$lookup", doc({{"from", collection.name.collection},
                                    {"localField", "id"},
                                    {"foreignField", "_id"},
                                    {"pipeline", array()},
                                    {"as", "found"}})),
                doc("$unwind", "$found"), doc("$replaceWith", "$found")});
}

bson::Owned all_of(std::initializer_list<bson::Owned> queries) {
  const bson::Owned present = bson::array(queries);
  if (present.empty()) return doc();
  return present.count() == 1 ? bson::Owned(present.first()) : doc("$and", present);
}

bson::Owned id_range(bson::Value from, bson::Value to) {
  // Plain bounds are cheaper, but see only their own type, and never NaN.
  if (from.present() && bson::same_bracket(from, to) && !std::isnan(from.as_double())) {
    return doc("_id", doc({{"$gte", from}, {"$lt", to}}));
  }
  bson::ArrayBuilder bounds;
  if (from.present()) bounds.add(doc("$gte", bson::array({"$_id", bson::literal(from)})));
  if (to.present()) bounds.add(doc("$lt", bson::array({"$_id", bson::literal(to)})));
  return bounds.count() == 0 ? doc() : doc("$expr", doc("$and", bounds.finish()));
}

}  // namespace viewtide::mongo
