#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/pause_point.h"
#include "bson/builder.h"
#include "mongo/filters.h"
#include "refresh/batcher.h"
#include "refresh/culprits.h"
#include "refresh/dirty_buckets.h"

namespace viewtide::refresh {
namespace {

using bson::array;
using bson::doc;
using bson::Owned;
using bson::Value;
using Strays = BucketWriter::Strays;

// One refresh of a `bucket` view. It keeps nothing locally: the checkpoint moves only once every bucket that
// the slice touched has been written, and writing a bucket twice does no harm.
class BucketRun {
 public:
  explicit BucketRun(const Attempt& attempt)
      : attempt_(attempt),
        plan_(attempt.source.plan),
        delivery_(attempt.delivery),
        watermark_(attempt.tracker->watermarks().front().get()),
        cutoff_(attempt.freezing.cutoff),
        checkpoint_{attempt.point.as_of(), attempt.tracker->position()},
        writer_(attempt, attempt.view.target) {}

  void run() {
    std::optional<Doubt> doubt = delivery_.doubt();
    if (!delivery_.record().settled) {
      doubt = doubt.value_or(Doubt{Cause::state, "the last rescan did not finish"});
    }
    if (attempt_.request.rescan) doubt = attempt_.request.rescan;
    try {
      if (!doubt) return follow();
    } catch (const detect::Discontinuity& error) {
      doubt = {Cause::history, error.what()};
    }
    rescan(*doubt);
  }

 private:
  enum class Guard { none, deletes };

  void follow() {
    attempt_.outcome.slice_start = delivery_.record().checkpoint;
    delivery_.align_indexes();
    DirtyBuckets dirty(attempt_, writer_, cutoff_);
    retry_quarantined(dirty);
    bool sweep = delivery_.sweep_is_due(checkpoint_.as_of);
    if (watermark_ == nullptr) {
      add_streamed(dirty);
    } else if (!add_stamped(dirty)) {
      sweep = true;
    }
    pause_point("detected");
    dirty.flush();
    if (sweep) {
      write_everything(writer_, cutoff_, Guard::none);
      delivery_.note_sweep(checkpoint_.as_of);
    }
    backfill();
    Outcome& outcome = attempt_.outcome;
    if (outcome.changes + outcome.rows.written + outcome.rows.deleted > 0) outcome.mode = Mode::incremental;
    finish();
  }

  // A frozen bucket is not written, so what kept it incomplete stays in quarantine until it is mended or
  // thawed.
  void retry_quarantined(DirtyBuckets& dirty) const {
    std::vector<Value> ids;
    for (const publish::Rejection& rejection : delivery_.record().quarantine) {
      if (rejection.kind == publish::Rejection::Kind::document) ids.push_back(rejection.id);
      if (rejection.kind == publish::Rejection::Kind::bucket && !dirty.add_key(rejection.id)) {
        attempt_.quarantine.add(rejection);
      }
    }
    if (ids.empty()) return;
    const Owned filter = mongo::equals_any("_id", ids);
    find_culprits(attempt_.point, attempt_.view.source, filter, plan_.probe_pipeline, plan_.options,
                  [&](publish::Rejection rejection) { attempt_.quarantine.add(std::move(rejection)); });
    dirty.count_late(true);
    dirty.add_members(filter);
    dirty.count_late(false);
  }

  // A document is in the bucket that it has now, and was in those of its pre-images.
  void add_streamed(DirtyBuckets& dirty) const {
    dirty.count_late(true);
    const auto feed = attempt_.tracker->changes(delivery_.record().checkpoint, checkpoint_.position);
    for (auto changes = feed->next(); !changes.empty(); changes = feed->next()) {
      std::vector<Value> ids;
      std::vector<Value> images;
      for (const detect::Change& change : changes) {
        ids.push_back(change.id);
        if (change.before.present()) images.push_back(change.before);
      }
      // The pipeline fails on an image only if the document was then in no bucket.
      dirty.add_former_members(images);
      for (std::span<const Value> rest = ids; !rest.empty();) {
        const auto some = first_few(rest, rest.size());
        dirty.add_members(mongo::equals_any("_id", some));
        rest = rest.subspan(some.size());
      }
      attempt_.outcome.changes += static_cast<int64_t>(changes.size());
      attempt_.outcome.documents_read += static_cast<int64_t>(changes.size());
    }
  }

  // Returns false if a tombstone does not say which bucket its document was in.
  bool add_stamped(DirtyBuckets& dirty) const {
    const Value after = delivery_.record().checkpoint;
    for (const detect::DirtyQuery& query : watermark_->source_queries(after, checkpoint_.position)) {
      add_matching(dirty, query.filter);
    }
    add_news(dirty);
    bool traced = true;
    dirty.count_late(after["tombstones"] != checkpoint_.position["tombstones"]);
    const auto tombstones = detect::make_query_feed(
        attempt_.point, watermark_->tombstone_queries(after, checkpoint_.position), attempt_.view.batch_size);
    for (auto changes = tombstones->next(); !changes.empty(); changes = tombstones->next()) {
      std::vector<Owned> documents;
      for (const detect::Change& change : changes) {
        const Owned& document = documents.emplace_back(bson::with(change.before, "_id", change.id));
        traced = traced && plan_.buckets->key_inputs &&
                 std::ranges::all_of(*plan_.buckets->key_inputs, [&](const std::string& path) {
                   return document.at_path(path).present();
                 });
      }
      traced = dirty.add_former_candidates({documents.begin(), documents.end()}) && traced;
      attempt_.outcome.changes += static_cast<int64_t>(changes.size());
    }
    if (!traced) {
      log::warn(
          fmt::format("{}: sweeping, because a tombstone lacks a field that the bucket's key is made from",
                      attempt_.view.name));
    }
    return traced;
  }

  // The lookback reads documents again, and their buckets are compared before anything is written. Only
  // stamps past the mark are sure to be changes.
  void add_news(DirtyBuckets& dirty) const {
    const Value mark = delivery_.record().checkpoint["mark"];
    if (!mark.present() || mark == checkpoint_.position["mark"]) return;
    dirty.count_late(true);
    const Owned news =
        doc(attempt_.view.watermark->field, doc({{"$gt", mark}, {"$lte", checkpoint_.position["mark"]}}));
    dirty.add_members(news);
    if (cutoff_) dirty.add_candidates(news);
    dirty.count_late(false);
  }

  void add_matching(DirtyBuckets& dirty, Value filter) const {
    const int64_t count =
        attempt_.point.aggregate(attempt_.view.source, array({doc("$match", filter), doc("$count", "count")}))
            .batch()
            .first()["count"]
            .as_int64();
    if (count > 0) dirty.add_candidates(filter);
    attempt_.outcome.changes += count;
    attempt_.outcome.documents_read += count;
  }

  void backfill() {
    const auto& stretch = attempt_.request.stretch;
    if (!stretch) return;
    DirtyBuckets dirty(attempt_, writer_, stretch->thaw ? std::nullopt : cutoff_);
    dirty.count_late(true);
    add_matching(dirty, stretch->filter(attempt_.view));
    if (plan_.buckets->period && plan_.buckets->period->field == attempt_.view.time_field) {
      dirty.add_rows(attempt_.view.target, [&](const Bucket& bucket) {
        return bucket.start && *bucket.start < stretch->to.as_date() && bucket.end > stretch->from.as_date();
      });
    }
    dirty.flush();
  }

  void rescan(const Doubt& doubt) {
    // A first build that was cut short is still the first, and writes frozen buckets too.
    const bool first = delivery_.is_first() || !delivery_.record().as_of;
    attempt_.outcome.mode = first ? Mode::build : Mode::rescan;
    attempt_.outcome.reason = doubt.reason;
    attempt_.outcome.cause = doubt.cause;
    if (!first) log::info(fmt::format("{}: rescanning, because {}", attempt_.view.name, doubt.reason));
    delivery_.announce_build();
    delivery_.note_sweep(checkpoint_.as_of);
    if (!delivery_.target_exists()) {
      return delivery_.create_target(checkpoint_, [&](const mongo::Namespace& staging) {
        BucketWriter writer(attempt_, staging);
        write_everything(writer, std::nullopt, Guard::none);
      });
    }
    if (attempt_.freezing.abandons_history) cutoff_.reset();
    if (cutoff_) {
      DirtyBuckets unwritten(attempt_, writer_, cutoff_);  // for what is frozen; the rest is written next
      retry_quarantined(unwritten);
    }
    write_everything(writer_, first ? std::nullopt : cutoff_, Guard::deletes);
    backfill();
    finish();
  }

  // Writes the buckets that end after `cutoff`. No frozen row is ever deleted, whatever `cutoff` is.
  void write_everything(BucketWriter& writer, std::optional<Date> cutoff, Guard guard) {
    Selection all = select_all(plan_, cutoff);
    all.target_stages = select_all(plan_, cutoff_).target_stages;
    bool guarded = guard == Guard::none;
    const auto at_once = [&] { write_at_once(writer, all, guarded); };
    auto cause = cause_of_refusal(at_once);
    if (cause && writer.quarantine_culprits(all)) cause = cause_of_refusal(at_once);
    if (!cause) return;

    // Some row cannot be written. Bucket by bucket, it can be found and set aside.
    if (!guarded) guard_blindly(*cause);
    delivery_.align_indexes();
    DirtyBuckets dirty(attempt_, writer, cutoff);

    dirty.add_members(all.source_filter);
    dirty.add_rows(writer.target(),
                   [&](const Bucket& bucket) { return !cutoff_ || !bucket.end || *bucket.end > *cutoff_; });
    dirty.flush();
  }

  // Deletes come last, so that readers never find the view empty, unless they are in the way of a unique
  // index.
  void write_at_once(BucketWriter& writer, const Selection& all, bool& guarded) {
    const BucketWriter::Survey found = writer.survey(all, Strays::count);
    if (!guarded) {
      delivery_.guard({.rows = found.existing, .extra = found.strays, .foreign_fields = foreign_fields(all)});
      delivery_.unsettle();
      guarded = true;
    }
    try {
      delivery_.align_indexes();
      if (found.differing > 0) writer.merge(all, found.null_keys);
      if (found.strays > 0) writer.survey(all, Strays::remove);
    } catch (const mongo::Error& error) {
      if (error.code() != mongo::code::kDuplicateKey || found.strays == 0) throw;
      writer.survey(all, Strays::remove);
      delivery_.align_indexes();
      writer.merge(all, found.null_keys);
    }
    attempt_.outcome.rows.written += found.differing;
  }

  // With the result not known, every row has to count as one that may go.
  void guard_blindly(const std::string& cause) {
    const int64_t rows = mongo::estimate_count(attempt_.client, attempt_.view.target);
    if (rows > 0 && (attempt_.quarantine.halts() || delivery_.checks_fields())) {
      throw Error(cause + ". Mend the data or the pipeline; the next refresh tries again");
    }
    delivery_.guard({.rows = rows, .extra = rows});
    delivery_.unsettle();
  }

  // The top-level fields that the target's rows have and the view's have not.
  Delivery::FieldNames foreign_fields(const Selection& all) const {
    Delivery::FieldNames fields;
    if (!delivery_.checks_fields()) return fields;
    const Owned names = array({doc("$replaceWith", doc("field", doc("$objectToArray", "$$ROOT"))),
                               doc("$unwind", "$field"), doc("$group", doc("_id", "$field.k"))});
    const mongo::Namespace& target = attempt_.view.target;
    mongo::Cursor(attempt_.client, target.database, mongo::aggregate_command(target, names))
        .for_each([&](Value name) { fields.emplace(name["_id"].as_string()); });
    const Owned produced =
        bson::ArrayBuilder().add_all(all.source_stages).add_all(plan_.buckets->rest).add_all(names).finish();
    attempt_.point.aggregate(attempt_.view.source, produced, plan_.options).for_each([&](Value name) {
      fields.erase(std::string(name["_id"].as_string()));
    });
    return fields;
  }

  void finish() {
    check_not_replaced(attempt_.client, attempt_.source);
    delivery_.note("lateChanges", delivery_.record().late_changes + attempt_.outcome.late_changes);
    pause_point("written");
    delivery_.settle(checkpoint_);
    pause_point("checkpointed");
  }

  const Attempt& attempt_;
  const plan::Plan& plan_;
  Delivery& delivery_;
  detect::WatermarkTracker* watermark_;  // null under a change stream
  std::optional<Date> cutoff_;

  Checkpoint checkpoint_;
  BucketWriter writer_;
};

}  // namespace

void refresh_by_buckets(const Attempt& attempt) { BucketRun(attempt).run(); }

}  // namespace viewtide::refresh
