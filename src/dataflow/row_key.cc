#include "dataflow/row_key.h"

#include "base/hash.h"
#include "base/text.h"
#include "bson/builder.h"

namespace viewtide::dataflow {

bool RowKey::needs_made_id(bson::Value row) const { return !row["_id"].present() && one_of("_id", fields_); }

bson::Owned RowKey::values_of(bson::Value row) const {
  bson::DocumentBuilder values;
  for (const std::string& field : fields_) {
    const bson::Value value = row.at_path(field);
    values.add(field, value.is_nullish() ? bson::kNull : value);
  }
  return values.finish();
}

std::string RowKey::encode(bson::Value values) const {
  std::string key;
  for (const bson::Field& field : values) key += collation_.ordered_key(field.value);
  return key;
}

void RowKey::expect(std::span<const bson::Value> rows) const {
  if (collation_.is_simple()) return;
  std::vector<bson::Value> values;
  for (const bson::Value row : rows) {
    for (const std::string& field : fields_) values.push_back(row.at_path(field));
  }
  collation_.expect(values);
}

bson::Owned with_id_first(bson::Value row, bson::Value id) {
  if (!id.present() || row.first_name() == "_id") return row;
  return bson::joined(bson::doc("_id", id), bson::with(row, "_id", {}));
}

bson::Owned made_id(std::string_view seed) { return {bson::Type::object_id, digest(seed).substr(0, 12)}; }

}  // namespace viewtide::dataflow
