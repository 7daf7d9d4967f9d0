#include "admin/verify.h"

#include <map>
#include <utility>

#include "admin/row_equivalence.h"
#include "base/bytes.h"
#include "base/hash.h"
#include "base/pause_point.h"
#include "base/progress.h"
#include "bson/builder.h"
#include "dataflow/row_key.h"
#include "evaluate/server_evaluator.h"
#include "evaluate/whole_run.h"
#include "mongo/filters.h"
#include "plan/rewrite/omissions.h"
#include "preflight/freezing.h"
#include "preflight/inspection.h"
#include "preflight/target_check.h"
#include "publish/row_changes.h"
#include "refresh/retry.h"
#include "state/folder.h"
#include "state/layout.h"
#include "state/store.h"

namespace viewtide::admin {
namespace {

using bson::Value;
using state::Table;

constexpr int64_t kExamplesOfEachKind = 5;

Value row_in(const state::Scan& entry) { return {bson::Type::document, entry.value()}; }

// Rows are paired by key. Rows that the pipeline gives no _id are paired by their content, since ours is made
// up.
class Comparison {
 public:
  // The rows with the key values `refused` are in quarantine, and are not expected.
  Comparison(publish::RowMerger merger, const plan::Plan& plan, const Scope& scope,
             std::span<const Value> refused)
      : merger_(std::move(merger)), plan_(plan), scope_(scope), store_(directory_.path()) {
    for (const Value values : refused) refused_.emplace(key_.encode(values), false);
  }

  const publish::RowMerger& merger() const { return merger_; }

  void expect(Value row) {
    plan::Paths fields;
    merger_.find_new_fields(row, fields);
    merger_.own(fields);
    if (!merger_.can_match(key_.values_of(row))) return;
    ++verification_.rows;
    if (key_.needs_made_id(row)) {
      has_unkeyed_ = true;
      return file(Table::unkeyed, equivalence_key(normalized(row, plan_)), row);
    }
    const std::string key = key_.encode(key_.values_of(row));
    const auto refused = refused_.find(key);
    if (refused == refused_.end()) return file(Table::expected, key, row);
    refused->second = true;
    --verification_.rows;
  }

  // Every call of `expect` comes first.
  void observe(Value row) {
    if (!std::exchange(observing_, true)) store_.commit();
    const std::string key = key_.encode(key_.values_of(row));
    if (refused_.contains(key) && merger_.withdrawn(row) == row) return;
    if (!has_unkeyed_ || store_.scan({state::prefix(Table::expected), key}).valid()) {
      return file(Table::observed, key, row);
    }
    file(Table::stray, equivalence_key(normalized(bson::with(merger_.our_part_of(row), "_id", {}), plan_)),
         row);
  }

  Verification finish() {
    store_.commit();
    pair_up(Table::expected, Table::observed,
            [](std::string_view left, std::string_view right, bool /*equivalent*/) { return left == right; });
    // A row in quarantine whose _id we made up cannot be recognized, only counted.
    may_be_missing_ = std::ranges::count_if(refused_, [](const auto& entry) { return !entry.second; });
    pair_up(
        Table::unkeyed, Table::stray,
        [](std::string_view /*left*/, std::string_view /*right*/, bool equivalent) { return equivalent; });
    return std::move(verification_);
  }

 private:
  // A serial number keeps rows with one key apart.
  void file(Table table, std::string key, Value row) {
    if (scope_.stop.stop_requested()) throw Stopped();
    append_big_endian(key, serial_++);
    store_.batch().put({state::prefix(table), key}, row.bytes());
    store_.commit_if_large();
  }

  static std::string_view key_in(const state::Scan& entry) {
    return entry.key().substr(0, entry.key().size() - sizeof serial_);
  }

  bool documents_equivalent(Value wanted, Value actual) const {
    return wanted == actual || equivalent(normalized(wanted, plan_), normalized(actual, plan_), plan_);
  }

  bool is_written(Value row, Value actual) const try {
    return row == actual || documents_equivalent(merger_.updated(actual, row, std::nullopt), actual);
  } catch (const publish::Unmergeable&) {
    return false;
  }

  void note_unwritten(Value row, Value actual) {
    merger_.holds_row(actual) ? note(verification_.different, row, actual)
                              : note(verification_.missing, row, {});
  }

  void note_row_without_document(Value row) {
    if (!merger_.owns().inserts || may_be_missing_-- > 0) return static_cast<void>(--verification_.rows);
    note(verification_.missing, row, {});
  }

  void note_document_without_row(Value actual) try {
    const bson::Owned wanted = merger_.vacated(actual);
    if (documents_equivalent(wanted, actual)) return;
    wanted.present() && merger_.holds_row(wanted) ? note_unwritten(wanted, actual)
                                                  : note(verification_.extra, {}, actual);
  } catch (const publish::Unmergeable&) {
    note(verification_.different, {}, actual);
  }

  template <typename Pairs>
  void pair_up(Table expected_table, Table actual_table, Pairs pairs) {
    state::Scan expected = store_.scan({state::prefix(expected_table)});
    state::Scan actual = store_.scan({state::prefix(actual_table)});
    while (expected.valid() || actual.valid()) {
      const bool both = expected.valid() && actual.valid();
      const bool same = both && (expected_table == Table::unkeyed || key_in(expected) == key_in(actual)) &&
                        is_written(row_in(expected), row_in(actual));
      if (both && pairs(key_in(expected), key_in(actual), same)) {
        if (!same) note_unwritten(row_in(expected), row_in(actual));
        expected.next();
        actual.next();
      } else if (both ? key_in(expected) < key_in(actual) : expected.valid()) {
        note_row_without_document(row_in(expected));
        expected.next();
      } else {
        note_document_without_row(row_in(actual));
        actual.next();
      }
    }
  }

  // The application's own fields are neither shown nor counted.
  void note(int64_t& count, Value row, Value document) {
    constexpr size_t kMostSuspects = 100'000;
    const bson::Owned expected = merger_.our_part_of(row);
    const bson::Owned actual = merger_.our_part_of(document);
    const std::string suspect = digest(actual.present() ? actual.bytes() : key_.values_of(expected).bytes());
    if (scope_.suspects && !scope_.suspects->contains(suspect)) return;
    if (verification_.suspects.size() < kMostSuspects) verification_.suspects.insert(suspect);
    if (++count <= kExamplesOfEachKind) verification_.examples.push_back({expected, actual});
  }

  publish::RowMerger merger_;
  const plan::Plan& plan_;
  const Scope& scope_;
  const dataflow::RowKey& key_ = merger_.key();
  state::ScratchDirectory directory_;
  state::Store store_;
  std::map<std::string, bool> refused_;  // by key: whether the pipeline has given such a row
  int64_t may_be_missing_ = 0;
  uint64_t serial_ = 0;
  bool has_unkeyed_ = false;
  bool observing_ = false;
  Verification verification_;
};

bson::Owned matching(bson::Value query) { return bson::array({bson::doc("$match", query)}); }

int64_t count(mongo::Client& client, const mongo::Namespace& collection, bson::Value query) {
  const bson::Owned pipeline =
      bson::concatenated(matching(query), bson::array({bson::doc("$count", "count")}));
  return mongo::Cursor(client, collection.database, mongo::aggregate_command(collection, pipeline))
      .batch()
      .first()["count"]
      .as_int64();
}

// A snapshot that has expired is forgotten, for the next try.
void read_target(mongo::Client& client, const mongo::Namespace& target, Value stages,
                 std::optional<bson::Timestamp>& snapshot, const std::function<void(Value batch)>& take) try {
  const bson::Owned options =
      bson::doc("readConcern",
                snapshot ? bson::doc({{"level", "snapshot"}, {"atClusterTime", *snapshot}}) : bson::Owned());
  mongo::Cursor cursor(client, target.database, mongo::aggregate_command(target, stages, options));
  do {
    take(cursor.batch());
  } while (cursor.fetch());
} catch (const mongo::Error& error) {
  if (error.fault() == mongo::Fault::read_expired) snapshot.reset();
  throw;
}

std::optional<Date> instant_of_rows(const plan::Plan& plan, const std::optional<control::Record>& record) {
  return record && record->contents.definition == plan.definition ? record->instant : std::nullopt;
}

// What the view has in quarantine.
struct LeftOut {
  std::vector<plan::Omission> omissions;
  std::vector<control::Rejection> documents;  // of the source
  std::vector<Value> buckets;
  std::vector<Value> rows;

  LeftOut(const config::View& view, const plan::Plan& plan, const std::optional<control::Record>& record) {
    using Kind = control::Rejection::Kind;
    if (!record || view.on_error == config::OnError::halt || record->contents.definition != plan.definition) {
      return;
    }
    for (const control::Rejection& rejection : record->quarantine) {
      if (rejection.kind == Kind::document && rejection.place.name.empty()) documents.push_back(rejection);
      if (rejection.kind == Kind::bucket) buckets.push_back(rejection.id);
      if (rejection.kind == Kind::row) rows.push_back(rejection.id);
      if (!rejection.place.name.empty()) omissions.push_back({rejection.place, rejection.id});
    }
  }

  int64_t size() const { return std::ssize(omissions) + std::ssize(buckets) + std::ssize(rows); }
};

// `target_time` is the scope's, until that has expired.
Verification verify_once(config::Connections& connections, const config::View& view, const Scope& scope,
                         std::optional<bson::Timestamp>& target_time) {
  Verification verification;
  const preflight::SourceInfo source = preflight::inspect_source(connections.source(), view);
  preflight::validate_pipeline(connections.source(), view, source);
  detect::ReadPoint point(connections.source(), source.catalog, source.plan);
  if (scope.time) point.go_back_to(*scope.time, point.as_of());
  preflight::TargetInfo target_info = preflight::inspect_target(connections.target(), view);
  if (scope.record) target_info.record = scope.record;
  const auto& record = target_info.record;
  const LeftOut left_out(view, source.plan, record);
  const plan::Plan& plan = source.plan;
  point.set_instant(instant_of_rows(plan, record).value_or(point.instant()));
  const plan::WholePipeline whole =
      plan::omitting(plan, source.catalog, left_out.omissions, left_out.buckets);
  const auto evaluator = evaluate::make_server_evaluator(connections, point, source.catalog, plan);
  // Frozen rows are history, which the source may no longer have.
  const auto cutoff = preflight::Freezing::of(view, plan, record, point.as_of()).cutoff;
  const auto unfrozen = [&](std::string_view at) {
    return bson::doc("$expr", cutoff ? plan.row_period.value().ends_after(*cutoff, at) : bson::Owned());
  };
  const publish::RowMerger merger(preflight::ownership_so_far(connections.target(), plan, target_info),
                                  source.row_key(), view.when_absent, plan.writes);

  control::Quarantine quarantine(view.on_error);
  for (const control::Rejection& document : left_out.documents) quarantine.add(document);
  evaluate::WholeRun::until_done([&] {
    Comparison comparison(merger, plan, scope, left_out.rows);
    evaluate::WholeRun(*evaluator, view.name, whole, quarantine,
                       cutoff ? matching(unfrozen(whole.wraps_rows ? "row." : "")) : bson::array())
        .for_each_row(merger.key(), [&](Value /*origin*/, Value row) { comparison.expect(row); });
    pause_point("expected");
    preflight::check_not_replaced(connections.source(), source);
    const int64_t stored = mongo::estimate_count(connections.target(), view.target);
    Progress progress(view.name + ": comparing", "rows", stored);
    const bson::Owned projection = publish::RowFormat{comparison.merger()}.projection();
    const bson::Owned stages = bson::concatenated(
        matching(mongo::all_of({view.owns_rows, unfrozen("")})),
        bson::array({projection.present() ? bson::doc("$project", projection) : bson::Owned()}));
    read_target(connections.target(), view.target, stages, target_time, [&](Value batch) {
      merger.key().expect(bson::elements_of(batch));
      for (const bson::Field& row : batch) comparison.observe(row.value);
      progress.advance(static_cast<int64_t>(batch.count()));
    });
    verification = comparison.finish();
    verification.at_given_time =
        scope.time && point.reads_snapshots() && point.generation() == 0 && (target_time || !scope.record);
    if (cutoff) {
      const bson::Owned frozen =
          mongo::all_of({comparison.merger().scope(), bson::doc("$nor", bson::array({unfrozen("")}))});
      verification.frozen = count(connections.target(), view.target, frozen);
    }
    verification.quarantined = static_cast<int64_t>(quarantine.size()) + left_out.size();
    if (plan.full() != nullptr) verification.unrepeatable = plan.full()->unrepeatable;
  });
  return verification;
}

}  // namespace

Verification verify_view(config::Connections& connections, const config::View& view, const Scope& scope) {
  Verification verification;
  std::optional<bson::Timestamp> target_time = scope.target_time;
  refresh::with_retries(connections, view.name,
                        [&] { verification = verify_once(connections, view, scope, target_time); });
  return verification;
}

}  // namespace viewtide::admin
