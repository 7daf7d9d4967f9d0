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
#include "plan/rewrite/omissions.h"
#include "preflight/freezing.h"
#include "preflight/inspection.h"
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
  Comparison(const config::View& view, const plan::Plan& plan, const Scope& scope,
             std::span<const Value> refused)
      : plan_(plan), scope_(scope), key_(view.key), store_(directory_.path()) {
    for (const Value values : refused) refused_.emplace(dataflow::RowKey::encode(values), false);
  }

  void expect(Value row) {
    ++verification_.rows;
    if (key_.needs_made_id(row)) {
      has_unkeyed_ = true;
      return file(Table::unkeyed, equivalence_key(normalized(row, plan_)), row);
    }
    const std::string key = dataflow::RowKey::encode(key_.values_of(row));
    const auto refused = refused_.find(key);
    if (refused == refused_.end()) return file(Table::expected, key, row);
    refused->second = true;
    --verification_.rows;
  }

  // Every call of `expect` comes first.
  void observe(Value row) {
    if (!std::exchange(observing_, true)) store_.commit();
    const std::string key = dataflow::RowKey::encode(key_.values_of(row));
    if (!has_unkeyed_ || store_.scan({state::prefix(Table::expected), key}).valid()) {
      return file(Table::observed, key, row);
    }
    file(Table::stray, equivalence_key(normalized(bson::with(row, "_id", {}), plan_)), row);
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
    append_big_endian(key, serial_++);
    store_.batch().put({state::prefix(table), key}, row.bytes());
    store_.commit_if_large();
  }

  static std::string_view key_in(const state::Scan& entry) {
    return entry.key().substr(0, entry.key().size() - sizeof serial_);
  }

  bool rows_equivalent(Value expected, Value actual) const {
    return expected == actual ||
           equivalent(
               normalized(expected, plan_),
               normalized(expected["_id"].present() ? bson::Owned(actual) : bson::with(actual, "_id", {}),
                          plan_),
               plan_);
  }

  template <typename Pairs>
  void pair_up(Table expected_table, Table actual_table, Pairs pairs) {
    state::Scan expected = store_.scan({state::prefix(expected_table)});
    state::Scan actual = store_.scan({state::prefix(actual_table)});
    while (expected.valid() || actual.valid()) {
      const bool both = expected.valid() && actual.valid();
      const bool same = both && rows_equivalent(row_in(expected), row_in(actual));
      if (both && pairs(key_in(expected), key_in(actual), same)) {
        if (!same) note(verification_.different, row_in(expected), row_in(actual));
        expected.next();
        actual.next();
      } else if (both ? key_in(expected) < key_in(actual) : expected.valid()) {
        may_be_missing_-- > 0 ? static_cast<void>(--verification_.rows)
                              : note(verification_.missing, row_in(expected), {});
        expected.next();
      } else {
        note(verification_.extra, {}, row_in(actual));
        actual.next();
      }
    }
  }

  void note(int64_t& count, Value expected, Value actual) {
    constexpr size_t kMostSuspects = 100'000;
    const std::string suspect = digest(actual.present() ? actual.bytes() : key_.values_of(expected).bytes());
    if (scope_.suspects && !scope_.suspects->contains(suspect)) return;
    if (verification_.suspects.size() < kMostSuspects) verification_.suspects.insert(suspect);
    if (++count <= kExamplesOfEachKind) verification_.examples.push_back({expected, actual});
  }

  const plan::Plan& plan_;
  const Scope& scope_;
  dataflow::RowKey key_;
  state::ScratchDirectory directory_;
  state::Store store_;
  std::map<std::string, bool> refused_;  // by key: whether the pipeline has given such a row
  int64_t may_be_missing_ = 0;
  uint64_t serial_ = 0;
  bool has_unkeyed_ = false;
  bool observing_ = false;
  Verification verification_;
};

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

}  // namespace

Verification verify_view(config::Connections& connections, const config::View& view, const Scope& scope) {
  Verification verification;
  refresh::with_retries(connections, view.name, [&] {
    const preflight::SourceInfo source = preflight::inspect_source(connections.source(), view);
    preflight::validate_pipeline(connections.source(), view, source);
    detect::ReadPoint point(connections.source(), source.catalog, source.plan);
    if (scope.time) point.go_back_to(*scope.time, point.as_of());
    const auto record = control::read_record(connections.target(), control::RecordId::of(view));
    const LeftOut left_out(view, source.plan, record);
    const plan::Plan& plan = source.plan;
    const plan::WholePipeline whole =
        plan::omitting(plan, source.catalog, left_out.omissions, left_out.buckets);
    const auto evaluator = evaluate::make_server_evaluator(connections, point, source.catalog, plan);
    // Frozen rows are history, which the source may no longer have.
    const auto cutoff = preflight::Freezing::of(view, plan, record, point.as_of()).cutoff;
    const auto unfrozen = [&](std::string_view at) {
      if (!cutoff) return bson::array();
      const plan::BucketPlan& buckets = *source.plan.bucket();
      return bson::array(
          {bson::doc("$match", bson::doc("$expr", buckets.ends_after(buckets.row_key(at), *cutoff)))});
    };
    control::Quarantine quarantine(view.on_error);
    for (const control::Rejection& document : left_out.documents) quarantine.add(document);
    evaluate::WholeRun::until_done([&] {
      Comparison comparison(view, plan, scope, left_out.rows);
      evaluate::WholeRun(*evaluator, view.name, whole, quarantine, unfrozen(whole.wraps_rows ? "row." : ""))
          .for_each_row([&](Value /*origin*/, Value row) { comparison.expect(row); });
      pause_point("expected");
      preflight::check_not_replaced(connections.source(), source);
      const int64_t stored = mongo::estimate_count(connections.target(), view.target);
      Progress progress(view.name + ": comparing", "rows", stored);
      mongo::Cursor(connections.target(), view.target.database,
                    mongo::aggregate_command(view.target, unfrozen("")))
          .for_each([&](Value row) {
            comparison.observe(row);
            progress.advance(1);
          });
      verification = comparison.finish();
      verification.at_given_time = scope.time && point.reads_snapshots() && point.generation() == 0;
      if (cutoff) {
        verification.frozen =
            std::max<int64_t>(0, stored - (verification.rows - verification.missing + verification.extra));
      }
      verification.quarantined = static_cast<int64_t>(quarantine.size()) + left_out.size();
      if (plan.full() != nullptr) verification.unrepeatable = plan.full()->unrepeatable;
    });
  });
  return verification;
}

}  // namespace viewtide::admin
