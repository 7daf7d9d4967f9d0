// Holds the store against a std::map, with commits large enough to become table files.

#include "state/store.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "state/folder.h"
#include "state/lookup.h"
#include "state/queue.h"

namespace viewtide::test {
namespace {

class ModelledStore : public testing::Test {
 protected:
  void put(const std::string& key, const std::string& value) {
    store_->batch().put({"t", key}, value);
    model_[key] = value;
  }

  void erase(const std::string& key) {
    store_->batch().erase({"t", key});
    model_.erase(key);
  }

  void commit_and_reopen() {
    store_->commit();
    store_->finish_flushing_log();
    store_.reset();
    store_ = std::make_unique<state::Store>(directory_.path());
  }

  bool matches_model() const {
    std::map<std::string, std::string> stored;
    for (state::Scan entry = store_->scan({"t"}); entry.valid(); entry.next()) {
      stored.emplace(entry.key(), entry.value());
    }
    return stored == model_;
  }

  state::Store& store() { return *store_; }
  std::string modelled(const std::string& key) const { return model_.contains(key) ? model_.at(key) : ""; }

 private:
  state::ScratchDirectory directory_;
  std::unique_ptr<state::Store> store_ = std::make_unique<state::Store>(directory_.path());
  std::map<std::string, std::string> model_;
};

TEST_F(ModelledStore, AReadOfManyKeysStopsAtItsLimit) {
  constexpr size_t kValueBytes = 10'000;
  std::vector<std::string> keys;
  for (int number = 1000; number < 1400; ++number) {
    keys.push_back(std::to_string(number));
    if (number % 3 != 0) put(keys.back(), keys.back() + std::string(kValueBytes, 'v'));
  }
  commit_and_reopen();
  const auto all = store().get_sorted("t", keys);
  const auto some = store().get_some_sorted("t", keys, 20 * kValueBytes);
  size_t bytes = 0;
  for (size_t i = 0; i < keys.size(); ++i) {
    EXPECT_EQ(all[i], modelled(keys[i]));
    EXPECT_EQ(some[i].value_or(all[i]), all[i]);
    bytes += some[i].value_or("").size();
  }
  EXPECT_GE(bytes, 15 * kValueBytes);
  EXPECT_LE(bytes, 20 * kValueBytes);
}

// There are enough rounds for compactions to merge both kinds of commit.
TEST_F(ModelledStore, TheLastWriteToAKeyCountsInLargeAndSmallCommits) {
  std::seed_seq seed{1};
  std::mt19937 random(seed);
  for (int round = 0; round < 20; ++round) {
    for (int writes = round % 3 == 2 ? 500 : 4000; writes > 0; --writes) {
      // Some keys share long prefixes, and some differ only in how many zero bytes end them.
      const std::string key = std::string(random() % 4 * 30, 'k') + std::to_string(random() % 300) +
                              std::string(random() % 3, '\0');
      random() % 4 == 0 ? erase(key) : put(key, std::to_string(random()) + std::string(900, 'v'));
    }
    commit_and_reopen();
    ASSERT_TRUE(matches_model()) << "round " << round;
  }
}

TEST_F(ModelledStore, ALargeCommitMayHoldASingleKey) {
  for (const char letter : {'a', 'b', 'c'}) put("only", std::string(size_t{1} << 20U, letter));
  commit_and_reopen();
  EXPECT_TRUE(matches_model());
}

TEST_F(ModelledStore, ALookupFindsKeysThatAreNearFarOrAbsent) {
  constexpr int kFirst = 20'000;  // all keys have five digits, so that they ascend as text too
  for (int key = kFirst; key < 2 * kFirst; key += 2) put(std::to_string(key), std::to_string(-key));
  commit_and_reopen();
  for (int key = kFirst; key < 2 * kFirst; key += 6) erase(std::to_string(key));
  commit_and_reopen();
  for (const int stride : {1, 7, 64, 1001}) {
    state::Lookup lookup(store(), "t");
    for (int number = kFirst - 1; number < 3 * kFirst; number += stride) {
      const std::string key = std::to_string(number);
      ASSERT_EQ(lookup.value(key), modelled(key)) << key << " by " << stride;
    }
  }
}

TEST_F(ModelledStore, ClearingAQueueOfAnyLengthLeavesNothingOfItAndAllElse) {
  put("neighbour", "stays");
  for (const int length : {3, 30'000, 3}) {
    {
      state::Queue queue(store(), "s");
      for (int i = 0; i < length; ++i) queue.push(std::to_string(i), "waiting");
      store().commit();
      ASSERT_EQ(queue.count(), length);
      queue.clear();
    }
    commit_and_reopen();
    state::Scan left = store().scan({"s"});
    EXPECT_EQ(left.key(), "") << "the number of its round";
    left.next();
    EXPECT_FALSE(left.valid());
    EXPECT_TRUE(matches_model());
  }
}

TEST_F(ModelledStore, ErasingAQueuesFrontSparesWhatFollowsAndWhatComesLater) {
  const std::string just_after("b\0", 2);
  {
    state::Queue queue(store(), "s");
    for (const std::string& key : std::vector<std::string>{"", "a", "b", just_after, "c"}) {
      queue.push(key, "");
    }
    put("neighbour", "stays");
    queue.erase_through("b");
    queue.push("a", "");
  }
  commit_and_reopen();
  std::vector<std::string> waiting;
  for (state::Scan entry = state::Queue(store(), "s").scan(); entry.valid(); entry.next()) {
    waiting.emplace_back(entry.key());
  }
  EXPECT_EQ(waiting, (std::vector<std::string>{"a", just_after, "c"}));
  EXPECT_TRUE(matches_model());
}

}  // namespace
}  // namespace viewtide::test
