#pragma once

#include <memory>

#include "control/outcome.h"
#include "evaluate/evaluator.h"
#include "publish/overwrites.h"
#include "publish/row_writes.h"
#include "publish/target.h"

namespace viewtide::publish {

// A collection of which the view owns whole documents, or some of their fields. RowMerger knows the
// difference.
class CollectionTarget final : public Target {
 public:
  // `tracker` is null unless a change stream follows the target. All arguments must outlive this object.
  CollectionTarget(config::Connections& connections, const config::View& view,
                   const preflight::Preflight& checked, const control::Request& request,
                   evaluate::Evaluator& evaluator, Checkpointer& checkpointer, detect::TargetTracker* tracker,
                   control::Quarantine& quarantine, control::RowCounts& counts);

  bool exists() const override { return collection_.exists(); }
  void guard(RescanImpact impact) const override;
  std::optional<std::vector<Overwrite>> find_overwrites() override { return overwrites_.find(); }
  void compare(dataflow::Outbox& outbox) override;
  void publish(dataflow::Outbox& outbox, const std::string& version, const Checkpoint& checkpoint) override;
  QueryWriter& query_writer() override;
  void create(const Checkpoint& checkpoint, const std::function<void(QueryWriter&)>& fill) override;
  void align_indexes() override;
  bool try_to_align_indexes() override;
  void commit(const Checkpoint& checkpoint) override;

 private:
  RowFormat& format();
  FrozenRows frozen_rows() const;
  void take_fields(const plan::Paths& fields);
  std::unique_ptr<QueryWriter> writer_into(const mongo::Namespace& collection);

  void offer_ids(dataflow::Outbox& outbox);
  void take_fields_of(const dataflow::Outbox& outbox);
  void weigh_adoption(const dataflow::Outbox& outbox, RescanImpact& impact);
  void count_duplicate_keys(const dataflow::Outbox& outbox, RescanImpact& impact) const;

  config::Connections& connections_;
  const config::View& view_;
  const preflight::Preflight& checked_;
  const control::Request& request_;
  const mongo::Collection& collection_ = checked_.target_info.target;
  evaluate::Evaluator& evaluator_;
  Checkpointer& checkpointer_;
  control::Quarantine& quarantine_;
  control::RowCounts& counts_;
  Overwrites overwrites_;
  std::optional<RowFormat> format_;  // made on first use, since that may take queries
  std::unique_ptr<QueryWriter> query_writer_;
  std::vector<bson::Owned> our_indexes_ = checkpointer_.record().indexes;
  bool indexes_aligned_ = false;
};

}  // namespace viewtide::publish
