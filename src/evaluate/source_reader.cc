#include "evaluate/source_reader.h"

#include "base/throttle.h"
#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "detect/tracker.h"
#include "mongo/filters.h"

namespace viewtide::evaluate {
namespace {

using bson::doc;

constexpr size_t kFirstPage = 2000;
constexpr size_t kLargestPage = 80'000;

Batcher::Batch batch_of(Evaluator& evaluator, const mongo::Collection& source,
                        std::span<const bson::Value> ids) {
  return {ids.size(),
          [&evaluator, &source, ids](bson::Value stages) { return evaluator.over_ids(source, ids, stages); }};
}

}  // namespace

SourceReader::SourceReader(Evaluator& evaluator, const config::View& view, const plan::Catalog& catalog,
                           const plan::Step& step)
    : evaluator_(evaluator),
      source_(catalog.inputs.at(step.input.value())),
      step_(step),
      documents_per_second_(view.max_documents_per_second),
      id_batcher_(step, detect::kMostChanges, std::min(detect::kMostChanges, view.batch_size)),
      page_batcher_(
          step, kFirstPage,
          std::min<size_t>({kLargestPage, view.batch_size,
                            static_cast<size_t>(view.max_documents_per_second.value_or(INT64_MAX))})) {}

Evaluation SourceReader::read_ids(std::span<const bson::Value> ids) {
  return evaluator_.point().despite_expiry([&] {
    return id_batcher_.next([&](size_t most) { return batch_of(evaluator_, source_, first_few(ids, most)); });
  });
}

std::optional<std::vector<bson::Owned>> SourceReader::list_selected(int64_t documents) {
  constexpr int64_t kMostHeld = 500'000;
  constexpr int64_t kSmallPart = 8;
  const int64_t most =
      std::min({documents / kSmallPart, kMostHeld, documents_per_second_.value_or(INT64_MAX)});
  // An expression may fail, or depend on the clock.
  std::vector<bson::Owned> conditions;
  for (const plan::Stage& stage : plan::stages_of(step_.pipeline)) {
    if (stage.name != "$match") break;
    std::ranges::copy_if(plan::conditions_of(stage.body), std::back_inserter(conditions),
                         [](bson::Value condition) {
                           return !plan::find_operator(condition, {"$expr", "$where"});
                         });
  }
  if (conditions.empty() || documents < static_cast<int64_t>(kFirstPage) || most == 0 ||
      source_.kind != mongo::Kind::collection) {
    return std::nullopt;
  }
  const bson::Owned query = plan::query_of(conditions);
  if (!evaluator_.has_index_for(source_, query)) return std::nullopt;

  const bson::Owned stages =
      bson::array({doc("$match", query), doc("$limit", most), doc("$project", doc("_id", 1))});
  std::vector<bson::Owned> ids;
  try {
    evaluator_.over_collection(source_.name, stages).for_each([&](bson::Value found) {
      ids.emplace_back(found.first());
    });
  } catch (const mongo::Error& error) {
    if (error.fault() != mongo::Fault::read_expired) throw;
    return std::nullopt;  // a scan can go on from one snapshot to the next
  }
  return std::ssize(ids) < most ? std::optional(std::move(ids)) : std::nullopt;
}

// A page's end is found first, in the index alone, because the stages may drop the documents that would show
// it.
SourceReader::Page SourceReader::read_page(bson::Value from,
                                           const std::function<void(const bson::Owned&)>& on_planned) {
  const Throttle throttle(documents_per_second_);
  const int generation = evaluator_.point().generation();
  Page page = evaluator_.point().despite_expiry([&] {
    Page read;
    read.evaluation = page_batcher_.next([&](size_t most) -> Batcher::Batch {
      if (most == 0) return batch_of(evaluator_, source_, {});
      read.next = evaluator_.id_after(source_, from, most);
      // Several shards may hold one _id, and a page has to get past it.
      for (size_t more = most; from.present() && read.next.present() &&
                               bson::ordered_key(read.next) == bson::ordered_key(from);) {
        read.next = evaluator_.id_after(source_, from, ++more);
      }
      on_planned(read.next);
      return {read.next.present() ? most : count_from(from),
              [&](bson::Value stages) { return evaluator_.over_id_range(source_, from, read.next, stages); }};
    });
    if (read.evaluation.error) read.failing_id = evaluator_.id_after(source_, from, 0);
    return read;
  });
  page.point_moved = evaluator_.point().generation() != generation;
  throttle.pass(static_cast<int64_t>(page.evaluation.inputs));
  return page;
}

size_t SourceReader::count_from(bson::Value from) {
  const bson::Owned stages = bson::array({doc("$match", mongo::id_range(from, {})), doc("$count", "count")});
  return evaluator_.point()
      .aggregate(source_.name, stages, doc("hint", doc("_id", 1)))
      .batch()
      .first()["count"]
      .as_int64();
}

}  // namespace viewtide::evaluate
