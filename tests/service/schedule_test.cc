// When `viewtide run` refreshes a view.

#include "service/schedule.h"

#include <gtest/gtest.h>

namespace viewtide::test {
namespace {

using namespace std::chrono_literals;
using service::Schedule;

Schedule schedule_every(Duration interval) {
  Schedule schedule;
  schedule.set_interval(interval);
  return schedule;
}

// In milliseconds.
int64_t next_due(const Schedule& schedule) { return schedule.time_left(0s, false).count(); }

TEST(Schedule, AnIntervalKeepsItsCadenceHoweverLateOrLongARunIs) {
  Schedule schedule = schedule_every(10s);
  EXPECT_LE(schedule.time_left(3s, false).count(), 0);
  schedule.succeeded(3s, 5s);
  for (int beat = 1; beat <= 100; ++beat) {
    const Duration due = 3s + beat * 10s;
    ASSERT_EQ(next_due(schedule), due.count());
    const Duration began = due + beat % 5 * 100ms;
    schedule.succeeded(began, began + beat % 9 * 1s);
  }
}

TEST(Schedule, ARunThatOutlastsItsIntervalSkipsTheBeatsThatItMissed) {
  Schedule schedule = schedule_every(10s);
  schedule.succeeded(0s, 1s);
  schedule.succeeded(10s, 35s);
  EXPECT_EQ(schedule.time_left(35s, false).count(), 5000);
  schedule.succeeded(40s, 50s);  // it ends on a beat
  EXPECT_EQ(next_due(schedule), 60'000);
  schedule.succeeded(60s, 61s);
  EXPECT_EQ(next_due(schedule), 70'000);
}

TEST(Schedule, AChangeWakesOnlyAContinuousViewThatIsNotFailing) {
  Schedule interval = schedule_every(10s);
  interval.succeeded(0s, 1s);
  EXPECT_EQ(interval.time_left(2s, true).count(), 8000);

  Schedule continuous = schedule_every(0s);
  continuous.succeeded(0s, 1s);
  EXPECT_EQ(continuous.time_left(1s, false).count(), Schedule::kIdleInterval.count());
  EXPECT_LE(continuous.time_left(1s, true).count(), 0);
  continuous.failed(2s);
  EXPECT_EQ(continuous.time_left(2s, true).count(), 500);
  continuous.succeeded(3s, 4s);
  EXPECT_LE(continuous.time_left(4s, true).count(), 0);
}

TEST(Schedule, FailuresBackOffAndASuccessReturnsToTheCadence) {
  Schedule schedule = schedule_every(10s);
  schedule.succeeded(0s, 1s);
  Duration now = 10s;
  for (const int64_t pause : {500, 1000, 2000, 4000, 8000, 16'000, 30'000, 30'000}) {
    schedule.failed(now);
    EXPECT_EQ(schedule.time_left(now, false).count(), pause);
    now += Duration(pause);
  }
  schedule.succeeded(now, 103s);
  EXPECT_EQ(next_due(schedule), 110'000);
  schedule.failed(110s);
  EXPECT_EQ(next_due(schedule), 110'500);
}

}  // namespace
}  // namespace viewtide::test
