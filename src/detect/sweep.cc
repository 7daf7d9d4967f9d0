#include "detect/sweep.h"

#include <future>

#include "base/progress.h"
#include "base/throttle.h"
#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "mongo/filters.h"

namespace viewtide::detect {
namespace {

using bson::doc;

class Sweep {
 public:
  using Gone = std::function<void(std::span<const std::string>)>;
  Sweep(const config::View& view, const mongo::Collection& source, state::Scan ledger, int64_t expected,
        const Gone& gone)
      : view_(view),
        source_(source),
        ledger_(std::move(ledger)),
        gone_(gone),
        progress_(view.name + ": sweeping", "documents", expected) {}

  // Starts at the last _id seen, so that it can be called again when the cursor is lost.
  void read(ReadPoint& point) {
    constexpr int64_t kBatchSize = 100'000;
    const bson::Owned by_id = doc("_id", 1);
    const bson::Owned batch =
        doc("batchSize", std::min({kBatchSize, static_cast<int64_t>(view_.batch_size),
                                   view_.max_documents_per_second.value_or(kBatchSize)}));
    // Under a collation the index is in another order than the ledger, so the server has to sort.
    const bson::Owned order =
        source_.collation().present()
            ? doc({{"filter", mongo::id_range(last_, {})},
                   {"collation", doc("locale", "simple")},
                   {"allowDiskUse", true}})
            : doc({{"min", last_.present() ? doc("_id", last_) : bson::Owned()}, {"hint", by_id}});
    const bson::Owned query =
        doc({{"find", source_.name.collection}, {"sort", by_id}, {"projection", by_id}});
    mongo::Cursor cursor = point.open(source_.name.database, bson::joined(bson::joined(query, order), batch));
    for (bool more = true; more && ledger_.valid();) {
      const Throttle throttle(view_.max_documents_per_second);
      const bson::Owned documents = cursor.batch();
      auto fetching = std::async(std::launch::async, [&] { return cursor.fetch(batch); });
      const int64_t count = compare(documents);
      more = fetching.get();
      throttle.pass(count);
    }
  }

  void finish() {
    while (ledger_.valid()) take_entry();
    hand_over();
  }

 private:
  // Returns their number.
  int64_t compare(bson::Value documents) {
    int64_t count = 0;
    bson::Value id;
    for (const bson::Field& document : documents) {
      ++count;
      id = document.value.first();
      key_.clear();
      bson::append_ordered_key(key_, id);
      while (ledger_.valid() && ledger_.key() < key_) take_entry();
      if (ledger_.valid() && ledger_.key() == key_) ledger_.next();
    }
    if (id.present()) last_ = id;
    progress_.advance(count);
    return count;
  }

  void take_entry() {
    constexpr size_t kMostBytes = size_t{4} << 20U;
    bytes_ += missing_.emplace_back(ledger_.key()).size() + sizeof(std::string);
    ledger_.next();
    if (bytes_ >= kMostBytes || missing_.size() >= view_.batch_size) hand_over();
  }

  void hand_over() {
    if (!missing_.empty()) gone_(missing_);
    missing_.clear();
    bytes_ = 0;
  }

  const config::View& view_;
  const mongo::Collection& source_;
  state::Scan ledger_;
  const Gone& gone_;
  Progress progress_;
  bson::Owned last_;
  std::string key_;
  std::vector<std::string> missing_;
  size_t bytes_ = 0;
};

}  // namespace

void sweep(ReadPoint& point, const config::View& view, const mongo::Collection& source, state::Scan ledger,
           int64_t expected_documents, const std::function<void(std::span<const std::string>)>& gone) {
  Sweep walk(view, source, std::move(ledger), expected_documents, gone);
  point.despite_expiry([&] { walk.read(point); });
  walk.finish();
}

}  // namespace viewtide::detect
