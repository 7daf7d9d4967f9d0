#include "evaluate/whole_run.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/progress.h"
#include "bson/builder.h"
#include "evaluate/failing_documents.h"

namespace viewtide::evaluate {

using bson::doc;

int64_t WholeRun::for_each_row(const dataflow::RowKey& key,
                               const std::function<void(bson::Value, bson::Value)>& visit) {
  bson::ArrayBuilder pipeline;
  if (quarantine_.size() > 0) pipeline.add(doc("$match", sparing_quarantined(doc(), quarantine_)));
  pipeline.add_all(whole_.stages);
  Progress progress(view_ + ": running the pipeline", "rows", 0);
  int64_t rows = 0;
  try {
    const auto row_in = [&](bson::Value result) { return whole_.wraps_rows ? result["row"] : result; };
    const auto expect = [&](bson::Value batch) {
      std::vector<bson::Value> coming = bson::elements_of(batch);
      std::ranges::transform(coming, coming.begin(), row_in);
      key.expect(coming);
    };
    evaluator_.over_collection(whole_.source, pipeline.add_all(after_).finish())
        .for_each(expect, [&](bson::Value result) {
          visit(result["_id"], row_in(result));
          ++rows;
          progress.advance(1);
        });
  } catch (const mongo::Error& error) {
    if (error.fault() == mongo::Fault::read_expired && evaluator_.point().stop_using_snapshots()) {
      throw StartOver();
    }
    if (error.fault() != mongo::Fault::rejected) throw;
    if (quarantine_failing()) throw StartOver();
    throw Error(
        fmt::format("the pipeline fails, and no one document is to blame: {}. Mend the data or the pipeline; "
                    "the next refresh tries again",
                    error.what()));
  }
  return rows;
}

void WholeRun::until_done(const std::function<void()>& work) {
  while (true) {
    try {
      return work();
    } catch (const StartOver&) {
      continue;
    }
  }
}

bool WholeRun::quarantine_failing() {
  if (!whole_.trial.present()) return false;
  const size_t before = quarantine_.size();
  evaluator_.point().stop_using_snapshots();
  find_failing_documents(evaluator_, whole_.source, sparing_quarantined(doc(), quarantine_), whole_.trial,
                         [&](control::Rejection rejection) { quarantine_.add(std::move(rejection)); });
  return quarantine_.size() > before;
}

}  // namespace viewtide::evaluate
