#include "refresh/whole_run.h"

#include <fmt/core.h>

#include "base/progress.h"
#include "refresh/source_reader.h"

namespace viewtide::refresh {
namespace {

// Throws if one document by itself breaks the pipeline's first stages.
void blame_a_document(detect::ReadPoint& point, const config::View& view, const Source& source) {
  if (!source.plan.probe_pipeline.present()) return;
  SourceReader reader(point, view, source.catalog, source.plan.probe_pipeline, source.plan.options);
  bson::Owned from;
  try {
    do {
      const SourceReader::Page page = reader.read_page(from);
      if (page.evaluation.error) throw broken_input("document", page.culprit, *page.evaluation.error);
      from = page.next;
    } while (from.present());
  } catch (const mongo::Error& error) {
    if (error.fault() != mongo::Fault::rejected) throw;
  }
}

}  // namespace

int64_t for_each_row(detect::ReadPoint& point, const config::View& view, const Source& source,
                     const std::function<void(bson::Value, bson::Value)>& visit) {
  const plan::Plan& plan = source.plan;
  Progress progress(view.name + ": running the pipeline", "rows", 0);
  int64_t rows = 0;
  try {
    point.open(view.source.database, mongo::aggregate_command(view.source, plan.whole_pipeline, plan.options))
        .for_each([&](bson::Value wrapped) {
          visit(wrapped["_id"], wrapped["row"]);
          ++rows;
          progress.advance(1);
        });
  } catch (const mongo::Error& error) {
    if (error.fault() != mongo::Fault::rejected) throw;
    blame_a_document(point, view, source);
    throw Error(fmt::format(
        "the pipeline fails: {}. Mend the data or the pipeline; the next refresh tries again", error.what()));
  }
  return rows;
}

}  // namespace viewtide::refresh
