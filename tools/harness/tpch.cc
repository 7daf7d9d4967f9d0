#include "harness/tpch.h"

#include <fmt/core.h>

#include <algorithm>

#include "bson/builder.h"
#include "bson/print.h"
#include "bson/shell_parser.h"
#include "harness/process.h"

namespace viewtide::harness {
namespace {

using bson::array;
using bson::doc;
using bson::Owned;
using bson::Value;

Owned read_tpch_file(const std::string& name) {
  return bson::parse_value(read_file(fmt::format("{}/{}.js", VIEWTIDE_TPCH, name)));
}

void insert_in_batches(const Database& database, const std::string& collection, std::span<const Owned> rows) {
  constexpr size_t kBatch = 2000;
  for (size_t from = 0; from < rows.size(); from += kBatch) {
    database.insert(collection, bson::array_of(rows.subspan(from, std::min(kBatch, rows.size() - from))));
  }
}

Owned as_embedded(Value line) { return bson::with(bson::with(line, "_id", {}), "orderkey", {}); }

// The $set that turns one row into another with the same fields.
Owned setting(Value before, Value after, const std::string& prefix = "") {
  bson::DocumentBuilder fields;
  for (const auto& [name, value] : after) {
    if (value != before[name]) fields.add(prefix + std::string(name), value);
  }
  return doc("$set", fields.finish());
}

}  // namespace

std::vector<Tpch::Query> Tpch::queries(Layout layout) {
  const Owned all = read_tpch_file("tables");
  const Owned own = read_tpch_file(name_of(layout));
  std::vector<Query> queries;
  for (const auto& [name, shared] : all) {
    const Value query = own[name].present() ? own[name] : shared;
    queries.push_back({std::string(name), std::string(query["source"].as_string()), query["pipeline"]});
  }
  return queries;
}

Tpch::Tpch(mongo::Client& client, Layout layout, int orders, uint64_t seed)
    : database_(client, "tpch_" + name_of(layout)), layout_(layout) {
  TpchRows rows(orders, seed);
  generate(rows);
  plan_places();
  plan_changes("supplier", [&](int id) { return rows.supplier(id); });
  plan_changes("customer", [&](int id) { return rows.customer(id); });
  plan_changes("part", [&](int id) { return rows.part(id); });
  plan_changes("partsupp", [&](int id) { return rows.offer(id); });
  plan_orders(rows);
  load();
  create_indexes();
  create_views();
}

std::string Tpch::toml(const std::string& uri, const Query& query) const {
  return fmt::format("uri = '{}'\ndatabase = '{}'\n[views.v]\nsource = '{}'\npipeline = '''\n{}\n'''\n", uri,
                     database_.name(), query.source, bson::to_text(query.pipeline));
}

void Tpch::generate(TpchRows& rows) {
  const auto fill = [&](const std::string& table, int count, const std::function<Owned(int)>& make) {
    for (int id = 0; id < count; ++id) tables_[table].push_back(make(id));
  };
  fill("region", TpchRows::kRegions, TpchRows::region);
  fill("nation", TpchRows::kNations, TpchRows::nation);
  fill("supplier", rows.suppliers(), [&](int id) { return rows.supplier(id); });
  fill("customer", rows.customers(), [&](int id) { return rows.customer(id); });
  fill("part", rows.parts(), [&](int id) { return rows.part(id); });
  fill("partsupp", rows.parts() * TpchRows::kOffersPerPart, [&](int id) { return rows.offer(id); });
  for (int id = 0; id < rows.orders(); ++id) orders_.push_back(rows.order(id));
}

void Tpch::load() const {
  for (const auto& [table, rows] : tables_) insert_in_batches(database_, table, rows);
  std::vector<Owned> orders;
  std::vector<Owned> lines;
  for (const TpchRows::Order& order : orders_) {
    if (layout_ == Layout::tables) {
      orders.push_back(order.row);
      lines.insert(lines.end(), order.lines.begin(), order.lines.end());
    } else {
      bson::ArrayBuilder own;
      for (const Owned& line : order.lines) own.add(as_embedded(line));
      orders.push_back(bson::with(order.row, "lines", own.finish()));
    }
  }
  insert_in_batches(database_, "orders", orders);
  insert_in_batches(database_, "lineitem", lines);
}

void Tpch::create_indexes() const {
  const auto index = [&](std::string_view collection, std::string_view key) {
    database_.run(doc({{"createIndexes", collection},
                       {"indexes", array({doc({{"key", bson::parse_value(key)}, {"name", key}})})}}));
  };
  index("partsupp", "{ partkey: 1, suppkey: 1 }");
  index("partsupp", "{ suppkey: 1 }");
  index("orders", "{ custkey: 1 }");
  if (layout_ == Layout::embedded) return index("orders", "{ 'lines.partkey': 1 }");
  index("lineitem", "{ orderkey: 1 }");
  index("lineitem", "{ partkey: 1, suppkey: 1 }");
  index("lineitem", "{ suppkey: 1 }");
}

void Tpch::create_views() const {
  const Owned file = read_tpch_file("views");
  const Owned views = bson::joined(file["both"], file[name_of(layout_)]);
  for (const auto& [name, view] : views) {
    database_.run(doc({{"create", name}, {"viewOn", view["source"]}, {"pipeline", view["pipeline"]}}));
  }
}

// A region and a nation are renamed, and a nation moves from Asia to Europe. Those that are deleted are added
// to the data for that purpose, and nobody lives there.
void Tpch::plan_places() {
  constexpr int kEurope = 3;
  constexpr int kMiddleEast = 4;
  constexpr int kJapan = 12;
  constexpr int kUnitedKingdom = 23;
  const auto update = [&](const std::string& table, int id, std::string_view field, const Owned& value) {
    changes_.push_back({table, tables_[table].at(id), bson::with(tables_[table].at(id), field, value)});
  };
  const auto replace = [&](const std::string& table, std::string_view gone, std::string_view added) {
    changes_.push_back({table, tables_[table].emplace_back(bson::parse_value(gone)), {}});
    changes_.push_back({table, {}, bson::parse_value(added)});
  };
  replace("region", "{ _id: 5, name: 'ANTARCTICA' }", "{ _id: 6, name: 'OCEANIA' }");
  update("region", kMiddleEast, "name", "NEAR EAST");
  replace("nation", "{ _id: 25, name: 'ROSS', regionkey: 5 }", "{ _id: 26, name: 'FIJI', regionkey: 6 }");
  update("nation", kUnitedKingdom, "name", "BRITAIN");
  update("nation", kJapan, "regionkey", kEurope);
}

// The update draws every field but the keys anew. Rows that refer to the deleted one stay.
void Tpch::plan_changes(const std::string& table, const std::function<Owned(int)>& make) {
  const std::vector<Owned>& rows = tables_[table];
  const int count = static_cast<int>(rows.size());
  changes_.push_back({table, {}, make(count)});
  changes_.push_back({table, rows.at(count / 3), make(count / 3)});
  changes_.push_back({table, rows.at(count / 2), {}});
}

// An order comes and another goes, each with its line items. Three other orders get a line item, have one
// drawn anew and lose one, and a last one is drawn anew itself.
void Tpch::plan_orders(TpchRows& rows) {
  const TpchRows::Order added = rows.order(rows.orders(), parse_date("1994-03-01").value(), 4);
  changes_.push_back({"orders", {}, added.row});
  for (const Owned& line : added.lines) changes_.push_back({"lineitem", {}, line});

  // Each is from days that some of the queries select.
  const auto placed_on = [&](std::string_view day) -> const TpchRows::Order& {
    return *std::ranges::min_element(orders_, {}, [date = parse_date(day).value()](const auto& order) {
      return std::chrono::abs(order.row["orderdate"].as_date() - date);
    });
  };
  const auto line_of = [&](const TpchRows::Order& order, size_t number) {
    return rows.line(static_cast<int>(order.row["_id"].as_int64()), static_cast<int>(number),
                     order.row["orderdate"].as_date());
  };
  const TpchRows::Order& gone = placed_on("1993-08-15");
  for (const Owned& line : gone.lines) changes_.push_back({"lineitem", line, {}});
  changes_.push_back({"orders", gone.row, {}});

  const TpchRows::Order& longer = placed_on("1995-07-15");
  changes_.push_back({"lineitem", {}, line_of(longer, longer.lines.size() + 1)});
  const TpchRows::Order& mended = placed_on("1995-12-15");
  changes_.push_back({"lineitem", mended.lines.front(), line_of(mended, 1)});
  changes_.push_back({"lineitem", placed_on("1995-03-01").lines.back(), {}});

  const Owned& moved = placed_on("1993-11-15").row;
  const int id = static_cast<int>(moved["_id"].as_int64());
  changes_.push_back({"orders", moved, rows.order(id, moved["orderdate"].as_date(), 1).row});
}

void Tpch::change() const {
  for (const Change& change : changes_) apply(change);
}

void Tpch::undo() const {
  std::for_each(changes_.rbegin(), changes_.rend(), [&](const Change& change) {
    apply({change.table, change.after, change.before});
  });
}

void Tpch::apply(const Change& change) const {
  const auto& [table, before, after] = change;
  const bool embeds = layout_ == Layout::embedded;
  if (embeds && table == "lineitem") {
    apply_to_order(change);
  } else if (!before.present()) {
    database_.insert(table,
                     array({embeds && table == "orders" ? bson::with(after, "lines", array()) : after}));
  } else if (!after.present()) {
    database_.remove(table, doc("_id", before["_id"]));
  } else {
    database_.update(table, doc("_id", before["_id"]), setting(before, after));
  }
}

void Tpch::apply_to_order(const Change& change) const {
  const auto& [table, before, after] = change;
  if (!before.present()) {
    const Owned in_order = doc({{"$each", array({as_embedded(after)})}, {"$sort", doc("linenumber", 1)}});
    database_.update("orders", doc("_id", after["orderkey"]), doc("$push", doc("lines", in_order)));
    return;
  }
  const Value number = before["linenumber"];
  database_.update("orders", doc({{"_id", before["orderkey"]}, {"lines.linenumber", number}}),
                   after.present() ? setting(before, after, "lines.$.")
                                   : doc("$pull", doc("lines", doc("linenumber", number))));
}

int64_t Tpch::examined_by(const std::function<void()>& work) const {
  const auto counters = [&] {
    return Owned(database_.run(doc("serverStatus", 1))["metrics"]["queryExecutor"]);
  };
  const Owned before = counters();
  work();
  const Owned after = counters();
  return std::max(after["scannedObjects"].as_int64() - before["scannedObjects"].as_int64(),
                  after["scanned"].as_int64() - before["scanned"].as_int64());
}

}  // namespace viewtide::harness
