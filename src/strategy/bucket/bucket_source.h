#pragma once

#include <functional>
#include <span>

#include "control/quarantine.h"
#include "evaluate/evaluator.h"
#include "plan/bucket/selection.h"
#include "publish/target.h"

namespace viewtide::strategy {

// What `bucket` asks the server about its source: which buckets documents are in, and what rows buckets give.
// A document on which the pipeline fails goes to the quarantine, and is left out from then on.
class BucketSource {
 public:
  using Found = std::function<void(plan::Bucket)>;

  // All arguments must outlive this object.
  BucketSource(const mongo::Collection& source, const plan::Plan& plan, evaluate::Evaluator& evaluator,
               control::Quarantine& quarantine);

  const plan::BucketPlan& plan() const { return plan_; }
  // Whether each document is where its own row is written.
  bool holds_its_own_rows() const { return holds_its_own_rows_; }

  // The buckets that the documents matching `filter` are members of.
  void find_members(bson::Value filter, const Found& found);
  void find_members_by_id(std::span<const bson::Value> ids, const Found& found);
  // Those, and those that they would be members of but for the view's filters, and so may have left.
  void find_candidates(bson::Value filter, const Found& found);
  // The same two for earlier states of documents. False if the pipeline fails on any of those.
  bool find_former_members(std::span<const bson::Value> documents, const Found& found);
  bool find_former_candidates(std::span<const bson::Value> documents, const Found& found);
  // Of rows, of which only the key is needed.
  void find_buckets_of_rows(std::span<const bson::Value> rows, const Found& found);
  plan::Bucket bucket_with_key(bson::Value key);

  int64_t count(bson::Value filter);

  publish::RowQuery rows_of(const plan::Selection& selection) const;

  // These look for documents that break the pipeline, and say whether they found any.
  bool quarantine_failing(bson::Value filter);
  bool quarantine_failing(const plan::Selection& selection);

 private:
  enum class Members { seen, unknown };

  void find(bson::Value filter, bson::Value stages, Members members, const Found& found);
  void find_or_quarantine(bson::Value filter, const std::function<void()>& find);
  bool find_former(std::span<const bson::Value> documents, bson::Value stages, const Found& found);
  bool quarantine_failing(bson::Value filter, bson::Value trial);
  bson::Owned sparing(bson::Value filter, bson::Value stages) const;

  const mongo::Collection& source_;
  const plan::BucketPlan& plan_;
  bson::Value trial_;
  bool holds_its_own_rows_;
  evaluate::Evaluator& evaluator_;
  control::Quarantine& quarantine_;
  // Stages from documents to their buckets.
  bson::Owned to_members_;
  bson::Owned to_candidates_;
};

}  // namespace viewtide::strategy
