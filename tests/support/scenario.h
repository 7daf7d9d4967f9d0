#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>

#include "bson/builder.h"
#include "bson/print.h"
#include "bson/shell_parser.h"
#include "harness/database.h"
#include "harness/project.h"
#include "harness/server.h"
#include "support/oracle.h"
#include "support/profiler.h"

namespace viewtide::test {

using harness::Cluster;
using harness::Exited;
using harness::Words;

constexpr std::string_view kSums = "[{ $group: { _id: '$k', sum: { $sum: '$n' } } }]";

// A value in mongosh's notation.
inline bson::Owned js(std::string_view text) { return bson::parse_value(text); }

// Options for a server that takes fail points.
Cluster::Options test_server(int members = 1, Words flags = {});
// Started on first use, and shared by the tests of one program.
Cluster& replica_set();
Cluster& standalone();
int wire_version();

testing::AssertionResult contains(const std::string& text, std::string_view part);
// The status is as given, and the output has `part` in it.
testing::AssertionResult ended(const Exited& exited, int status, std::string_view part = "");
// Each field of `wanted` has the same value in `actual`. A string need only be a part of the actual one.
testing::AssertionResult has_fields(bson::Value actual, bson::Value wanted);

// With the date in place of each '$$NOW', since the server's clock cannot be set.
bson::Owned at_instant(bson::Value pipeline, std::optional<Date> instant);

// A server's fail point, on for as long as this object lives.
class FailPoint {
 public:
  FailPoint(mongo::Client& client, std::string name, std::string_view mode, std::string_view data = "{}");
  ~FailPoint();
  FailPoint(const FailPoint&) = delete;
  FailPoint& operator=(const FailPoint&) = delete;

  // Ends it early, and says how often it has taken effect.
  int64_t turn_off() const;

 private:
  mongo::Client& client_;
  std::string name_;
  int64_t earlier_hits_;  // the server counts from its start
};

// Makes viewtide's next `times` commands of one name fail with `code`, after letting none or more pass.
FailPoint fail_command(mongo::Client& client, std::string_view command, int code, int times = 1,
                       std::string_view on = "");

// One view, `v`, from the collection `src` to the collection `v`, in a database and a folder of its own.
class Scenario {
 public:
  explicit Scenario(Cluster& cluster = replica_set());
  ~Scenario();
  Scenario(const Scenario&) = delete;
  Scenario& operator=(const Scenario&) = delete;

  // `settings` are TOML lines for the view's table, and may go on to other tables.
  void define(std::string_view pipeline, std::string_view settings = "");
  std::string toml() const;

  void insert(std::string_view documents) const { db.insert("src", js(documents)); }
  void update(std::string_view filter, std::string_view change) const {
    db.update("src", js(filter), js(change));
  }
  void remove(std::string_view filter) const { db.remove("src", js(filter)); }
  // Documents { _id: i, k: i % groups, n: i } for from <= i < to.
  void insert_numbered(int from, int to, int groups = 10, const std::string& collection = "src") const;

  // Refreshes, and checks: the report's fields, the target against the server's own result, and the server's
  // counters against the report. Returns the report.
  bson::Owned refresh(std::string_view fields = "{}");
  // The same, and then that another refresh writes nothing and `verify` agrees.
  bson::Owned refresh_and_confirm(std::string_view fields = "{}");
  // Runs until the process stops itself at a step. Null if it ended without getting there.
  std::unique_ptr<harness::Process> pause_at(const std::string& step,
                                             const Words& arguments = {"refresh", "--json"}) const;
  // Refreshes from another state folder, once the lease lets it.
  Exited take_over() const;
  bson::Owned status() const;

  testing::AssertionResult exact() const;
  // Since the last call.
  Work take_work() { return profiler_->take_work(); }

  Work last_work;  // of the last refresh
  harness::Database db;
  harness::Project project;
  std::string uri;
  std::string top_settings;  // TOML lines for the top of the file
  bson::Owned oracle;        // the pipeline to compare with, if it is not the view's own
  std::string oracle_source = "src";
  std::vector<std::string> ignored_fields;
  Numbers numbers = Numbers::same_type;
  const harness::Database* target_db = &db;

  // For a view that owns fields. Its oracle is the user's own $merge, run on a copy of the target without
  // them.
  struct WriteBack {
    Words owned;
    bson::Owned when_absent;  // the body of a $set
    std::string target = "v";
  };
  std::optional<WriteBack> write_back;

 private:
  std::vector<bson::Owned> result_of_merge(const bson::PastedPipeline& pasted) const;

  std::optional<Date> instant_;  // of the last refresh
  std::string pipeline_;
  std::string settings_;
  bool sharded_;
  std::optional<Profiler> profiler_;
};

}  // namespace viewtide::test
