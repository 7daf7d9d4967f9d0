#pragma once

#include "config/config.h"
#include "dataflow/row_key.h"
#include "plan/target/write_plan.h"

namespace viewtide::publish {

// Why a row cannot go into its document.
class Unmergeable : public Error {
 public:
  using Error::Error;
};

// What a target's document should be, given the view's row for it or the lack of one. Writing and `verify`
// both go by this. It does no I/O.
class RowMerger {
 public:
  // For a view that is being dropped: no document has a row, or is to get any values.
  explicit RowMerger(plan::Ownership owns) : owns_(std::move(owns)) {}
  RowMerger(plan::Ownership owns, dataflow::RowKey key, const config::WhenAbsent& when_absent,
            const plan::WritePlan& plan);

  const plan::Ownership& owns() const { return owns_; }
  const dataflow::RowKey& key() const { return key_; }
  const std::vector<std::string>& now_fields() const { return now_fields_; }
  // Whether a document with no row is deleted, whatever it has.
  bool deletes_absent_rows() const { return !owns_.has_fields() && when_absent_ == Action::remove; }
  bool keeps_absent_rows() const { return when_absent_ == Action::keep; }

  // For a view that owns whichever fields it produces: those of the row that it does not own yet.
  void find_new_fields(bson::Value row, plan::Paths& found) const;
  void own(const plan::Paths& fields) { owns_.paths.insert(fields.begin(), fields.end()); }

  // These give a missing value where there should be no document, and throw Unmergeable.
  // `id` is for a row that has none.
  bson::Owned inserted(bson::Value row, bson::Value id, Date now) const;
  // Its $$NOW fields get `now` if anything else changes. With no `now` they stay as they are.
  bson::Owned updated(bson::Value existing, bson::Value row, std::optional<Date> now) const;
  bson::Owned vacated(bson::Value existing) const;
  // For a row in quarantine, which is not known to be absent.
  bson::Owned withdrawn(bson::Value existing) const;

  // A null in the key of a row is not the missing field of an application's document.
  bool can_match(bson::Value key_values) const;
  // Whether the document has anything of the view's.
  bool holds_row(bson::Value document) const;
  bool is_all_ours(bson::Value document) const;
  // The key and what the view owns.
  bson::Owned our_part_of(bson::Value document) const;

  // The top-level fields of a document that all this looks at. Nothing if it needs them all.
  std::optional<plan::Paths> fields_needed() const;
  // A query for every document that may have to change if it has no row.
  bson::Owned scope() const;

 private:
  using Action = config::WhenAbsent::Action;

  bool spells_key_otherwise(bson::Value existing, bson::Value row) const;
  bson::Owned merged(bson::Value existing, bson::Value row, std::optional<Date> now) const;
  bson::Owned replaced(bson::Value existing, bson::Value row, bson::Value id, std::optional<Date> now) const;
  bson::Owned patched(bson::Value stored, bson::Value row, const std::string& at,
                      std::optional<Date> now) const;
  bson::Owned patched_field(bson::Value stored, bson::Value given, const std::string& path,
                            std::optional<Date> now) const;
  bson::Owned dated(const std::string& path, bson::Value stored, bson::Value given,
                    std::optional<Date> now) const;
  bson::Owned with_identity_of(bson::Value document, bson::Value values) const;
  bool has_only_ours(bson::Value document, const std::string& at) const;

  plan::Ownership owns_;
  dataflow::RowKey key_{owns_.key};
  plan::Paths identity_ = owns_.identity();
  Action when_absent_ = Action::remove;
  bson::Owned absent_row_;
  std::vector<std::string> now_fields_;
};

}  // namespace viewtide::publish
