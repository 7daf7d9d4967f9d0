#include "support/random_run.h"
#include "support/random_write_back.h"

namespace viewtide::test {
namespace {

class Random : public testing::TestWithParam<int> {};

TEST_P(Random, DeltaByStream) { run_at_random(GetParam(), "delta", Follow::stream, replica_set()); }

TEST_P(Random, BucketByStream) { run_at_random(GetParam(), "bucket", Follow::stream, replica_set()); }

TEST_P(Random, ByWatermark) {
  run_at_random(GetParam(), GetParam() % 2 == 0 ? "delta" : "bucket", Follow::watermark, replica_set());
}

TEST_P(Random, OnTheClock) {
  const Follow follow = GetParam() % 6 == 0 ? Follow::watermark : Follow::stream;
  run_at_random(GetParam(), "delta", follow, replica_set(),
                {.clock = true, .collation = GetParam() % 4 == 1});
}

TEST_P(Random, UnderACollation) {
  const Follow follow = GetParam() % 6 == 0 ? Follow::watermark : Follow::stream;
  run_at_random(GetParam(), "delta", follow, replica_set(), {.collation = true});
}

TEST_P(Random, WriteBack) { write_back_at_random(GetParam()); }

INSTANTIATE_TEST_SUITE_P(Seed, Random, testing::ValuesIn(seeds(24)), testing::PrintToStringParamName());

}  // namespace

}  // namespace viewtide::test
