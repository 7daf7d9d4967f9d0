// The times that cron schedules name.

#include "base/cron.h"

#include "base/error.h"
#include "support/scenario.h"

namespace viewtide::test {
namespace {

// In UTC, without the year and the seconds.
std::string next_times(std::string_view fields, const std::string& zone, std::string_view start, int count) {
  std::string times;
  Date date = parse_date(start).value_or(Date());
  for (int i = 0; i < count; ++i) {
    date = Cron(fields, zone).next_after(date);
    times += (i == 0 ? "" : " ") + format_date(date).substr(5, 11);
  }
  return times;
}

TEST(Cron, ReadsListsRangesStepsAndNames) {
  const auto from_friday = [](std::string_view fields) {
    return next_times(fields, "UTC", "2027-01-01T03:30Z", 3);
  };
  EXPECT_EQ(from_friday("30 3 * * *"), "01-02T03:30 01-03T03:30 01-04T03:30");
  EXPECT_EQ(from_friday("  */25\t3-4  * * * "), "01-01T03:50 01-01T04:00 01-01T04:25");
  EXPECT_EQ(from_friday("5/20 03 * * MON-FRI"), "01-01T03:45 01-04T03:05 01-04T03:25");
  EXPECT_EQ(from_friday("0 0 * * sat-sun"), "01-02T00:00 01-03T00:00 01-09T00:00");
  EXPECT_EQ(from_friday("0 0 * * 7"), from_friday("@weekly"));
  EXPECT_EQ(from_friday("0 0 31 jan,apr-may *"), "01-31T00:00 05-31T00:00 01-31T00:00");
  EXPECT_EQ(from_friday("0 0 5 * 1"), "01-04T00:00 01-05T00:00 01-11T00:00") << "either of the two";
  EXPECT_EQ(format_date(Cron("0 0 29 2 *", "UTC").next_after(Date() + std::chrono::years(128))).substr(0, 10),
            "2104-02-29");
}

// Paris skipped 02:00 to 03:00 on 28 March 2021, and repeated it on 31 October. Rules for the future change.
TEST(Cron, ASetHourRunsOnceOnADayThatSkipsOrRepeatsIt) {
  EXPECT_EQ(next_times("30 2 * * *", "Europe/Paris", "2021-03-27", 3), "03-27T01:30 03-28T01:00 03-29T00:30");
  EXPECT_EQ(next_times("30 2 * * *", "Europe/Paris", "2021-10-30", 3), "10-30T00:30 10-31T00:30 11-01T01:30");
  EXPECT_EQ(next_times("0,30 2,3 * * *", "Europe/Paris", "2021-03-28", 3),
            "03-28T01:00 03-28T01:30 03-29T00:00");
  // Havana skipped midnight itself.
  EXPECT_EQ(next_times("@daily", "America/Havana", "2021-03-13", 3), "03-13T05:00 03-14T05:00 03-15T04:00");
}

TEST(Cron, EveryHourGoesByTheTimeThatPasses) {
  EXPECT_EQ(next_times("30 * * * *", "Europe/Paris", "2021-03-28", 3), "03-28T00:30 03-28T01:30 03-28T02:30");
  EXPECT_EQ(next_times("30 * * * *", "Europe/Paris", "2021-10-31", 3), "10-31T00:30 10-31T01:30 10-31T02:30");
}

TEST(Cron, MistakesAreNamed) {
  const std::vector<std::pair<std::string, std::string>> cases{{"* * * *", "5 fields"},
                                                               {"0 0 3 * * *", "not 6"},
                                                               {"60 * * * *", "`60` is no minute"},
                                                               {"0 24 * * *", "is no hour"},
                                                               {"0 0 0 * *", "is no day"},
                                                               {"0 0 * foo *", "`foo` is no month"},
                                                               {"0 0 * * 1,", "is no weekday"},
                                                               {"*/0 * * * *", "is no range"},
                                                               {"0 5-3 * * *", "is no range"},
                                                               {"0 0 30 2 *", "has such a day"},
                                                               {"*/2147483647 * * * *", "is no range"}};
  for (const auto& [fields, wanted] : cases) {
    std::string message;
    try {
      const Cron cron(fields, "UTC");
    } catch (const UsageError& error) {
      message = error.what();
    }
    EXPECT_TRUE(contains(message, wanted)) << fields;
  }
}

}  // namespace
}  // namespace viewtide::test
