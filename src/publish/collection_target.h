#pragma once

#include <memory>

#include "control/outcome.h"
#include "evaluate/evaluator.h"
#include "publish/row_writes.h"
#include "publish/target.h"

namespace viewtide::publish {

// A target whose documents are the view's rows, and nothing else.
class RowTarget final : public Target {
 public:
  // All arguments must outlive this object.
  RowTarget(config::Connections& connections, const config::View& view, const preflight::Preflight& checked,
            evaluate::Evaluator& evaluator, Checkpointer& checkpointer, control::Quarantine& quarantine,
            control::RowCounts& counts);

  bool exists() const override { return collection_.exists(); }
  void guard(RescanImpact impact) const override;
  void compare(dataflow::Outbox& outbox) override;
  void publish(dataflow::Outbox& outbox, const std::string& version, const Checkpoint& checkpoint) override;
  QueryWriter& query_writer() override;
  void create(const Checkpoint& checkpoint, const std::function<void(QueryWriter&)>& fill) override;
  void align_indexes() override;
  bool try_to_align_indexes() override;
  void commit(const Checkpoint& checkpoint) override;

 private:
  RowFormat row_format(Date now) const;
  std::unique_ptr<QueryWriter> writer_into(const mongo::Namespace& collection) const;
  void count_duplicate_keys(const dataflow::Outbox& outbox, RescanImpact& impact) const;

  config::Connections& connections_;
  const config::View& view_;
  const preflight::Preflight& checked_;
  const mongo::Collection& collection_ = checked_.target_info.target;
  evaluate::Evaluator& evaluator_;
  Checkpointer& checkpointer_;
  control::Quarantine& quarantine_;
  control::RowCounts& counts_;
  std::unique_ptr<QueryWriter> query_writer_;
  std::vector<bson::Owned> our_indexes_ = checkpointer_.record().indexes;
  bool indexes_aligned_ = false;
};

}  // namespace viewtide::publish
