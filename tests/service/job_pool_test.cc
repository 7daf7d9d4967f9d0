// Jobs that take turns on a few threads. No server is involved.

#include "service/job_pool.h"

#include <gtest/gtest.h>

#include <atomic>

#include "harness/process.h"

namespace viewtide::test {
namespace {

using harness::poll_until;
using service::JobPool;
using Lane = JobPool::Lane;
using Next = std::optional<JobPool::Next>;

TEST(JobPool, EachLaneLeavesThreadsToTheQuickerOnes) {
  std::array<std::atomic<int>, 3> running{};
  std::atomic<int> ended = 0;
  std::atomic<bool> released = false;
  JobPool pool;
  pool.set_threads(8);
  for (const auto& [lane, room] : {std::pair(Lane::slow, 4), {Lane::background, 2}, {Lane::prompt, 2}}) {
    std::atomic<int>& count = running.at(static_cast<size_t>(lane));
    for (int i = 0; i < 10; ++i) {
      const auto work = [&](JobPool::Turn& /*turn*/) -> Next {
        ++count;
        released.wait(false);
        ++ended;
        return std::nullopt;
      };
      pool.wake(JobPool::make_job(work), lane);
    }
    poll_until("the lane is full", [&, room = room] { return count == room; });
  }
  released = true;
  released.notify_all();
  poll_until("all have had their turn", [&] { return ended == 30; });
}

TEST(JobPool, AJobHasOneTurnAtATimeAndMissesNoWaking) {
  constexpr int kWakings = 20'000;
  std::atomic<int> sent = 0;
  std::atomic<int> seen = 0;
  std::atomic<int> inside = 0;
  std::atomic<bool> overlapped = false;
  JobPool pool;
  pool.set_threads(4);
  const auto job = JobPool::make_job([&](JobPool::Turn& /*turn*/) -> Next {
    if (++inside > 1) overlapped = true;
    seen = sent.load();
    --inside;
    return {{std::chrono::hours(1)}};
  });
  while (++sent < kWakings) pool.wake(job, sent % 2 == 0 ? Lane::prompt : Lane::background);
  pool.wake(job, Lane::background);
  poll_until("the last has been seen", [&] { return seen == kWakings; });
  EXPECT_FALSE(overlapped);
}

TEST(JobPool, AJobGoesOnWhileItsSequelKeepsTheSlowLane) {
  std::atomic<int> turns = 0;
  std::atomic<int> admitted = 0;
  std::atomic<bool> released = false;
  JobPool pool;
  pool.set_threads(4);
  const auto work = [&](JobPool::Turn& turn) -> Next {
    if (turn.enter_slow_lane()) {
      ++admitted;
      turn.continue_with([&] { released.wait(false); });
    }
    return ++turns < 5 ? Next({Duration(1), Lane::prompt}) : std::nullopt;
  };
  pool.wake(JobPool::make_job(work), Lane::prompt);
  poll_until("it has had five turns", [&] { return turns == 5; });
  EXPECT_EQ(admitted, 2);
  released = true;
  released.notify_all();
}

}  // namespace
}  // namespace viewtide::test
