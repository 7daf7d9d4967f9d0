#pragma once

#include <span>

#include "evaluate/batcher.h"
#include "evaluate/evaluator.h"

namespace viewtide::evaluate {

// Runs row-wise stages over parts of the source, at the read point. When the snapshot expires it advances the
// point and goes on, so the caller must look at the point again before it calls a slice complete.
class SourceReader {
 public:
  // `step` reads one of the catalog's inputs. All arguments must outlive this object.
  SourceReader(Evaluator& evaluator, const config::View& view, const plan::Catalog& catalog,
               const plan::Step& step);

  const mongo::Namespace& source() const { return source_.name; }

  // Evaluates the first few of `ids`, at least one.
  Evaluation read_ids(std::span<const bson::Value> ids);

  // The _ids of all documents that can give a row, if an index finds them and they are a small part of the
  // collection, which has about so many.
  std::optional<std::vector<bson::Owned>> list_selected(int64_t documents);

  struct Page {
    Evaluation evaluation;
    bson::Owned failing_id;    // the _id that evaluation.error is about
    bson::Owned next;          // where the next page starts; missing after the last
    bool point_moved = false;  // and the page was read at the new one
  };
  // Evaluates the documents from the _id `from` on, or from the first if it is missing, for one batch.
  // `on_planned` is told where the next page would start, before each attempt at this one.
  Page read_page(bson::Value from, const std::function<void(const bson::Owned&)>& on_planned);

 private:
  size_t count_from(bson::Value from);

  Evaluator& evaluator_;
  const mongo::Collection& source_;
  const plan::Step& step_;
  std::optional<int64_t> documents_per_second_;
  Batcher id_batcher_;
  Batcher page_batcher_;
};

}  // namespace viewtide::evaluate
