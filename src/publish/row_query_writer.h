#pragma once

#include "control/outcome.h"
#include "evaluate/evaluator.h"
#include "publish/merge.h"
#include "publish/row_writer.h"
#include "publish/target.h"

namespace viewtide::publish {

// CollectionTarget's QueryWriter, for the target or for the staging collection that becomes it.
class RowQueryWriter final : public QueryWriter {
 public:
  // The source and the target share a cluster. The references must outlive this object.
  RowQueryWriter(config::Connections& connections, const config::View& view, const plan::Plan& plan,
                 evaluate::Evaluator& evaluator, Checkpointer& checkpointer, mongo::Namespace collection,
                 const RowFormat& format, control::RowCounts& counts);

  mongo::Cursor read(bson::Value stages) override;
  int64_t estimate_rows() override;
  Survey survey(const RowQuery& query, Strays strays) override;
  RescanImpact::FieldNames foreign_fields(const RowQuery& query) override;
  int64_t merge(const RowQuery& query, const Survey& surveyed) override;
  std::future<void> merge_in_background(const RowQuery& query) override;
  std::optional<int64_t> write_at_once(std::span<const RowQuery> queries) override;
  int64_t write_by_pages(const RowQuery& query) override;
  void make_way(const RowQuery& query) override;

 private:
  using Rows = std::vector<dataflow::Row>;

  mongo::Cursor read_where(bson::Value query, bson::Value stages) const;
  void remove(std::vector<bson::Owned>& ids);
  void vacate(Rows& rows, Strays strays, RescanImpact& impact);
  Merge prepare_merge(const RowQuery& query) const;
  // Until `visit` returns false.
  void for_each_page(const RowQuery& query, const std::function<bool(Rows&)>& visit) const;
  int64_t write(Rows& rows, const std::function<void(RowWrites&)>& review = {});

  config::Connections& connections_;
  const config::View& view_;
  const plan::Plan& plan_;
  evaluate::Evaluator& evaluator_;
  Checkpointer& checkpointer_;
  mongo::Namespace collection_;
  const RowFormat& format_;
  RowWriter writer_{checkpointer_.fence(), collection_, format_};
  control::RowCounts& counts_;
  std::optional<UniqueKeys> unique_keys_;
};

}  // namespace viewtide::publish
