#include "strategy/full/full_strategy.h"

#include "base/hash.h"
#include "base/pause_point.h"
#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "evaluate/whole_run.h"
#include "state/layout.h"

namespace viewtide::strategy {
namespace {

void add_row(dataflow::Output& output, dataflow::Member member, bson::Value origin_id, bson::Value row) {
  const bson::Owned evaluated = bson::doc("row", row);
  member.origin_id = origin_id;
  output.add(member, evaluated, output.contribution(member, evaluated));
}

// A row with no _id gets one from its origin, or from its content where it has none, and from its rank among
// the rows that share that. The store does the ranking, so that memory stays bounded.
void add_unkeyed_rows(state::Store& store, dataflow::Output& output) {
  std::string origin;
  uint32_t ordinal = 0;
  for (state::Scan entry = store.scan({state::prefix(state::Table::unkeyed)}); entry.valid(); entry.next()) {
    const std::string_view next = entry.key().substr(0, entry.key().size() - sizeof(uint64_t));
    ordinal = next == origin ? ordinal + 1 : 0;
    origin = next;
    add_row(output, {origin, ordinal}, {}, {bson::Type::document, entry.value()});
    store.commit_if_large();
  }
  store.commit();
}

}  // namespace

FullStrategy::Result::Result(const std::string& path, dataflow::RowKey key)
    : directory(path),
      store(directory.path()),
      changed(store, state::prefix(state::Table::pending)),
      rows(std::move(key), store, 0, changed) {}

FullStrategy::FullStrategy(const config::View& view, const preflight::SourceInfo& source,
                           const state::Folder& folder, detect::Tracker* tracker,
                           evaluate::Evaluator& evaluator, publish::Checkpointer& checkpointer,
                           publish::Target& target, control::Quarantine& quarantine,
                           control::Outcome& outcome)
    : view_(view),
      source_(source),
      folder_(folder),
      tracker_(tracker),
      evaluator_(evaluator),
      checkpointer_(checkpointer),
      target_(target),
      quarantine_(quarantine),
      outcome_(outcome) {}

void FullStrategy::detect() {
  const control::Record& record = checkpointer_.record();
  is_dirty_ = is_dirty_ || tracker_ == nullptr || !record.quarantine.empty() || !record.finished ||
              record.input_indexes != source_.indexes;
  if (is_dirty_) return;
  outcome_.changes = std::ssize(tracker_->changes({record.checkpoint, tracker_->position()})->next());
  is_dirty_ = outcome_.changes > 0;
  if (is_dirty_) return;
  const auto overwrites = target_.find_overwrites();
  is_dirty_ = !overwrites || !overwrites->empty();
}

bool FullStrategy::evaluate_and_apply() {
  if (!is_dirty_) return true;
  outcome_.mode = control::Mode::full;
  outcome_.reason = source_.plan.reason;
  evaluate::WholeRun::until_done([&] { compute(); });
  pause_point("evaluated");
  return true;
}

void FullStrategy::compute() {
  Result& result = result_.emplace(folder_.scratch_path(), source_.row_key());
  uint64_t count = 0;
  const auto take = [&](bson::Value origin, bson::Value row) {
    std::string number;
    append_big_endian(number, count++);
    if (result.rows.row_key().needs_made_id(row)) {
      const std::string identity = origin.present() ? bson::ordered_key(origin) : '\0' + digest(row.bytes());
      result.store.batch().put({state::prefix(state::Table::unkeyed), identity, number}, row.bytes());
    } else {
      add_row(result.rows, {number}, origin, row);
    }
    result.store.commit_if_large();
  };
  outcome_.documents_read = evaluate::WholeRun(evaluator_, view_.name, source_.plan.whole, quarantine_)
                                .for_each_row(result.rows.row_key(), take);
  result.store.commit();
  add_unkeyed_rows(result.store, result.rows);
}

void FullStrategy::publish() {
  const publish::Checkpoint checkpoint{evaluator_.point().as_of(),
                                       tracker_ != nullptr ? tracker_->position() : bson::Owned()};
  if (!result_) return target_.commit(checkpoint);
  checkpointer_.note("inputIndexes", source_.indexes);
  target_.compare(result_->rows);
  target_.publish(result_->rows, random_token(), checkpoint);
}

}  // namespace viewtide::strategy
