#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "harness/database.h"
#include "harness/tpch_rows.h"

namespace viewtide::harness {

// A database of TPC-H's eight tables, with indexes on the joined fields, and the queries and MongoDB views of
// tools/tpch. Both layouts hold the same data, which TpchRows describes.
class Tpch {
 public:
  // `tables` has a collection for each table. In `embedded`, an order holds its line items in `lines`.
  enum class Layout { tables, embedded };

  struct Query {
    std::string name;  // "q01" to "q22"
    std::string source;
    bson::Owned pipeline;
  };

  // The most that a refresh may have the server examine, as a share of what the query does.
  static constexpr double kMostExamined = 0.25;

  static std::string name_of(Layout layout) { return layout == Layout::tables ? "tables" : "embedded"; }
  static std::vector<Query> queries(Layout layout);

  // Fills a database that is named after the layout. TPC-H's scale factor 1 has 1,500,000 orders.
  Tpch(mongo::Client& client, Layout layout, int orders, uint64_t seed = 1);

  const Database& database() const { return database_; }
  // A viewtide.toml whose one view, `v`, is that query.
  std::string toml(const std::string& uri, const Query& query) const;

  // Inserts, updates and deletes a few rows of every table. They are the same rows each time.
  void change() const;
  // Takes that back, so that the next query starts from the same data.
  void undo() const;

  // How many documents the whole server examines during `work`, or index keys if those are more. This takes
  // in what a $lookup reads, the oplog, and Viewtide's own collections.
  int64_t examined_by(const std::function<void()>& work) const;

 private:
  // `before` is missing for an insert, and `after` for a delete.
  struct Change {
    std::string table;
    bson::Owned before;
    bson::Owned after;
  };

  void generate(TpchRows& rows);
  void load() const;
  void create_indexes() const;
  void create_views() const;
  void plan_places();
  void plan_changes(const std::string& table, const std::function<bson::Owned(int)>& make);
  void plan_orders(TpchRows& rows);
  void apply(const Change& change) const;
  void apply_to_order(const Change& change) const;

  Database database_;
  Layout layout_;
  std::map<std::string, std::vector<bson::Owned>> tables_;  // all but orders and line items, by _id
  std::vector<TpchRows::Order> orders_;
  std::vector<Change> changes_;
};

}  // namespace viewtide::harness
