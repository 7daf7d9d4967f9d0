#include "refresh/source_reader.h"

#include "base/throttle.h"
#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "detect/tracker.h"
#include "mongo/filters.h"

namespace viewtide::refresh {
namespace {

using bson::doc;

constexpr size_t kFirstPage = 2000;
constexpr size_t kLargestPage = 80'000;

}  // namespace

SourceReader::SourceReader(detect::ReadPoint& point, const config::View& view, const plan::Catalog& catalog,
                           const plan::Step& step, bson::Value options)
    : point_(point),
      source_(catalog.inputs.at(step.input.value())),
      sharded_(catalog.deployment.topology == mongo::Topology::sharded),
      step_(step),
      options_(options),
      documents_per_second_(view.max_documents_per_second),
      id_batcher_(detect::kMostChanges, std::min(detect::kMostChanges, view.batch_size)),
      page_batcher_(
          kFirstPage,
          std::min<size_t>({kLargestPage, view.batch_size,
                            static_cast<size_t>(view.max_documents_per_second.value_or(INT64_MAX))})) {}

Evaluation SourceReader::read_ids(std::span<const bson::Value> ids) {
  return point_.despite_expiry([&] {
    return evaluate(id_batcher_, [&](size_t most) {
      const auto some = first_few(ids, most);
      return query_for(step_, some.size(), [&](bson::Value stages) { return command_for_ids(some, stages); });
    });
  });
}

// A page's end is found first, in the index alone, because the stages may drop the documents that would show
// it.
SourceReader::Page SourceReader::read_page(bson::Value from,
                                           const std::function<void(const bson::Owned&)>& on_planned) {
  const Throttle throttle(documents_per_second_);
  const int generation = point_.generation();
  Page page = point_.despite_expiry([&] {
    Page read;
    read.evaluation = evaluate(page_batcher_, [&](size_t most) {
      if (most == 0) return Batcher::Query{0, command_for_ids({}, step_.pipeline)};
      read.next = id_after(from, most);
      // Several shards may hold one _id, and a page has to get past it.
      for (size_t more = most; from.present() && read.next.present() &&
                               bson::ordered_key(read.next) == bson::ordered_key(from);) {
        read.next = id_after(from, ++more);
      }
      on_planned(read.next);
      return query_for(step_, read.next.present() ? most : count_from(from), [&](bson::Value stages) {
        return command_for(mongo::id_range(from, read.next), stages);
      });
    });
    if (read.evaluation.error) read.culprit = id_after(from, 0);
    return read;
  });
  page.point_moved = point_.generation() != generation;
  throttle.pass(static_cast<int64_t>(page.evaluation.inputs));
  return page;
}

Evaluation SourceReader::evaluate(Batcher& batcher, const Batcher::Prepare& prepare) {
  return batcher.next(prepare,
                      [&](bson::Value command) { return point_.open(source_.name.database, command); });
}

bson::Owned SourceReader::command_for(bson::Value filter, bson::Value stages) const {
  const bson::Owned pipeline = bson::ArrayBuilder().add(doc("$match", filter)).add_all(stages).finish();
  return mongo::aggregate_command(source_.name, pipeline, bson::with(options_, "hint", doc("_id", 1)));
}

bson::Owned SourceReader::command_for_ids(std::span<const bson::Value> ids, bson::Value stages) const {
  const bson::Owned pipeline =
      bson::ArrayBuilder().add_all(mongo::documents_with_ids(source_, ids)).add_all(stages).finish();
  return mongo::aggregate_command(
      source_.name, pipeline,
      bson::with(options_, "hint", source_.clustered() ? bson::Owned() : doc("_id", 1)));
}

bson::Owned SourceReader::id_after(bson::Value from, size_t skipped) {
  const bson::Owned by_id = doc("_id", 1);
  const bson::Owned command = doc({{"find", source_.name.collection},
                                   {"min", from.present() ? doc("_id", from) : bson::Owned()},
                                   {"hint", by_id},
                                   {"sort", sharded_ ? by_id : bson::Owned()},
                                   {"projection", by_id},
                                   {"skip", static_cast<int64_t>(skipped)},
                                   {"limit", 1},
                                   {"singleBatch", true}});
  return point_.open(source_.name.database, command).batch().first()["_id"];
}

size_t SourceReader::count_from(bson::Value from) {
  const bson::Owned command = command_for(mongo::id_range(from, {}), bson::array({doc("$count", "count")}));
  return point_.open(source_.name.database, command).batch().first()["count"].as_int64();
}

}  // namespace viewtide::refresh
