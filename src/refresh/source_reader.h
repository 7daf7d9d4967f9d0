#pragma once

#include <span>

#include "detect/read_point.h"
#include "refresh/batcher.h"

namespace viewtide::refresh {

// Runs row-wise stages over parts of the source, at the read point. When the snapshot expires it advances the
// point and goes on, so the caller must look at the point again before it calls a slice complete.
class SourceReader {
 public:
  // `step` reads one of the catalog's inputs. All arguments must outlive this object.
  SourceReader(detect::ReadPoint& point, const config::View& view, const plan::Catalog& catalog,
               const plan::Step& step, bson::Value options);

  const mongo::Namespace& source() const { return source_.name; }

  // Evaluates the first few of `ids`, at least one.
  Evaluation read_ids(std::span<const bson::Value> ids);

  struct Page {
    Evaluation evaluation;
    bson::Owned culprit;       // the _id that evaluation.error is about
    bson::Owned next;          // where the next page starts; missing after the last
    bool point_moved = false;  // and the page was read at the new one
  };
  // Evaluates the documents from the _id `from` on, or from the first if it is missing, for one batch.
  // `on_planned` is told where the next page would start, before each attempt at this one.
  Page read_page(bson::Value from, const std::function<void(const bson::Owned&)>& on_planned);

 private:
  Evaluation evaluate(Batcher& batcher, const Batcher::Prepare& prepare);
  bson::Owned command_for(bson::Value filter, bson::Value stages) const;
  bson::Owned command_for_ids(std::span<const bson::Value> ids, bson::Value stages) const;
  bson::Owned id_after(bson::Value from, size_t skipped);
  size_t count_from(bson::Value from);

  detect::ReadPoint& point_;
  const mongo::Collection& source_;
  bool sharded_;

  const plan::Step& step_;
  bson::Value options_;
  std::optional<int64_t> documents_per_second_;
  Batcher id_batcher_;
  Batcher page_batcher_;
};

}  // namespace viewtide::refresh
