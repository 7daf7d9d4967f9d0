#include "dataflow/accumulators/accumulator.h"

#include <map>

#include "bson/builder.h"

namespace viewtide::dataflow {

AccumulatorFactory factory_for(const plan::Accumulator& plan) {
  static const std::map<std::string_view, AccumulatorFactory> factories{
#define ACCUMULATOR(name, factory, argument, n, order, ...) {name, factory},
#include "plan/accumulators.def"
#undef ACCUMULATOR
  };
  return factories.at(plan.name);
}

bson::Owned read_range(KeyRange range, int64_t most,
                       const std::function<bson::Owned(std::string_view)>& decode) {
  bson::ArrayBuilder values;
  for (state::Scan entry = range.store.scan({range.prefix});
       entry.valid() && static_cast<int64_t>(values.count()) < most && values.bytes() <= kLargestRow;
       entry.next()) {
    values.add(decode(entry.value()));
  }
  return values.finish();
}

}  // namespace viewtide::dataflow
