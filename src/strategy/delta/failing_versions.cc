#include "strategy/delta/failing_versions.h"

#include "base/hash.h"
#include "bson/ordered_key.h"
#include "evaluate/batcher.h"

namespace viewtide::strategy {
namespace {

std::string version_key(size_t step, bson::Value id) {
  return state::prefix(state::Table::versions, step) + bson::ordered_key(id);
}

}  // namespace

FailingVersions::Versions FailingVersions::list_failing() const {
  Versions versions;
  context_.state.dataflow().failures().for_each([&](const dataflow::Failure& failure) {
    const size_t root = context_.plan.steps[failure.step].root;
    const auto input = context_.plan.steps[root].input;
    if (input && watermarks_.at(*input) && !failure.is_of_partition) {
      versions[version_key(root, failure.id)] = {root, failure.id};
    }
  });
  return versions;
}

void FailingVersions::read_digests(Versions& versions) const {
  std::map<size_t, std::vector<bson::Value>> ids_by_step;
  for (const auto& [key, version] : versions) ids_by_step[version.step].push_back(version.id);
  for (const auto& [number, ids] : ids_by_step) {
    const size_t step = number;
    const mongo::Collection& input = context_.catalog.inputs[context_.plan.steps[step].input.value()];
    const auto take = [&](bson::Value document) {
      if (const auto found = versions.find(version_key(step, document["_id"])); found != versions.end()) {
        found->second.digest = digest(document.bytes());
      }
    };
    for (std::span<const bson::Value> left = ids; !left.empty();) {
      const auto some = evaluate::first_few(left, left.size());
      context_.evaluator.over_ids(input, some, bson::array()).for_each(take);
      left = left.subspan(some.size());
    }
  }
}

void FailingVersions::find_changed(const std::function<void(size_t step, bson::Value id)>& dirty) {
  read_ = list_failing();
  read_digests(read_);
  for (const auto& [key, version] : read_) {
    if (context_.state.store().get({key}) != version.digest) dirty(version.step, version.id);
  }
}

void FailingVersions::note() {
  Versions fresh = list_failing();
  state::Store& store = context_.state.store();
  for (const auto& [key, version] : read_) {
    if (fresh.erase(key) == 0) {
      store.batch().erase({key});
    } else if (store.get({key}) != version.digest) {
      store.batch().put({key}, version.digest);
    }
  }
  read_digests(fresh);
  for (const auto& [key, version] : fresh) store.batch().put({key}, version.digest);
}

}  // namespace viewtide::strategy
