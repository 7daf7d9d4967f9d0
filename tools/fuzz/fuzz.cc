#include <cstdlib>

#include "base/error.h"
#include "base/time.h"
#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "bson/print.h"
#include "bson/shell_parser.h"
#include "bson/sort_key.h"
#include "config/pipeline_ends.h"
#include "plan/planner.h"

// libFuzzer's entry to the parsers and decoders. An input's first byte picks one, and any input may be
// refused.
namespace viewtide::harness {
namespace {

// What is printed must read back as the same value. A file that is not UTF-8 never gets this far.
void try_value(std::string_view text) {
  const bson::Owned value = bson::parse_value(text);
  const std::string printed = bson::to_text(value);
  if (bson::is_utf8(text) && printed.size() < bson::kMaxTextBytes &&
      bson::ordered_key(bson::parse_value(printed)) != bson::ordered_key(value)) {
    std::abort();
  }
}

// Planning comes before the server has seen the pipeline, so it meets every kind of mistake.
void try_pipeline(std::string_view text, config::Strategy strategy) {
  const config::Closing closing = config::split_closing_stage(bson::parse_pipeline(text).stages, "db");
  config::View view{.source = {"db", "source"},
                    .target = closing.target.value_or(mongo::Namespace{"db", "target"}),
                    .pipeline = closing.pipeline,
                    .closing = closing.stage,
                    .strategy = strategy};
  if (!closing.key.empty()) view.key = closing.key;
  view.reads = config::joined_collections(view.pipeline, "db");
  std::erase(view.reads, view.source);
  view.reads.insert(view.reads.begin(), view.source);
  plan::Catalog catalog{.deployment = {.topology = mongo::Topology::replica_set}};
  for (const mongo::Namespace& name : view.reads) catalog.inputs.push_back({name, mongo::Kind::collection});
  plan::make_plan(view, catalog);
}

void try_bson(std::string_view bytes) {
  const bson::Value document(bson::Type::document, bytes);
  std::string keys = bson::ordered_key(document);
  bson::append_sort_key(keys, document, bson::doc({{"a.b", 1}, {"a.c", -1}}));
  bson::to_text(document);
}

void try_input(char kind, std::string_view input) {
  switch (kind) {
    case 'v': return try_value(input);
    case 'd': return try_pipeline(input, config::Strategy::delta);
    case 'b': return try_pipeline(input, config::Strategy::bucket);
    case 't':
      parse_duration(input);
      if (const auto date = parse_date(input)) format_date(*date);
      return;
    default: return try_bson(input);
  }
}

}  // namespace

}  // namespace viewtide::harness

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    if (size > 0) viewtide::harness::try_input(data[0], {data + 1, size - 1});
  } catch (const viewtide::Error&) {  // a refusal
  }
  return 0;
}
