#pragma once

#include "control/outcome.h"
#include "evaluate/evaluator.h"
#include "publish/merge.h"
#include "publish/target.h"

namespace viewtide::publish {

// RowTarget's QueryWriter, for the target or for the staging collection that becomes it.
class RowQueryWriter final : public QueryWriter {
 public:
  // The source and the target share a cluster. The references must outlive this object.
  RowQueryWriter(config::Connections& connections, const config::View& view, const plan::Plan& plan,
                 evaluate::Evaluator& evaluator, Checkpointer& checkpointer, mongo::Namespace collection,
                 RowFormat format, control::RowCounts& counts);

  mongo::Cursor read(bson::Value stages) override;
  int64_t estimate_rows() override;
  Survey survey(const RowQuery& query, Strays strays) override;
  RescanImpact::FieldNames foreign_fields(const RowQuery& query) override;
  void merge(const RowQuery& query, bool null_keys) override;
  std::future<void> merge_in_background(const RowQuery& query) override;
  std::optional<int64_t> write_at_once(std::span<const RowQuery> queries) override;
  int64_t write_by_pages(const RowQuery& query) override;
  void make_way(const RowQuery& query) override;

 private:
  using Rows = std::vector<dataflow::Row>;

  void remove(std::vector<bson::Owned>& ids);
  Merge prepare_merge(const RowQuery& query) const;
  // Until `visit` returns false.
  void for_each_page(const RowQuery& query, const std::function<bool(Rows&)>& visit) const;
  RowWrites writes_for(Rows& rows);
  int64_t send(const RowWrites& writes) const;
  void in_transaction(const std::function<void(const control::Send&)>& writes) const;

  config::Connections& connections_;
  const config::View& view_;
  const plan::Plan& plan_;
  evaluate::Evaluator& evaluator_;
  Checkpointer& checkpointer_;
  mongo::Namespace collection_;
  RowFormat format_;
  control::RowCounts& counts_;
  std::optional<UniqueKeys> unique_keys_;
};

}  // namespace viewtide::publish
