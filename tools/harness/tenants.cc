#include "harness/tenants.h"

#include <fmt/core.h>

#include "bson/builder.h"
#include "bson/shell_parser.h"
#include "mongo/catalog.h"

namespace viewtide::harness {
namespace {

std::string source_of_view(int view) { return view == 1 ? "v0" : "src"; }

std::string pipeline_of_view(int view) {
  return fmt::format("[{{ $group: {{ _id: {{ $mod: ['$_id', {}] }}, n: {{ $sum: '$n' }} }} }}]",
                     12 - view % 10);
}

}  // namespace

std::string Tenants::tables(std::string_view settings) const {
  std::string toml;
  for (int view = 0; view < views_; ++view) {
    toml += fmt::format("[views.v{}]\ndatabases = '{}*'\nsource = '{}'\npipeline = \"{}\"\n{}\n", view,
                        prefix_, source_of_view(view), pipeline_of_view(view), settings);
  }
  return toml;
}

void Tenants::change(int tenant, int amount) const {
  using bson::doc;
  const bson::Owned update =
      doc({{"q", doc("_id", amount % 30)}, {"u", doc("$inc", doc("n", amount))}, {"upsert", true}});
  client_.run_durably((*this)[tenant].name(), doc({{"update", "src"}, {"updates", bson::array({update})}}));
}

void Tenants::drop(int tenant) const { (*this)[tenant].run(bson::doc("dropDatabase", 1)); }

bool Tenants::exists(int tenant) const {
  return mongo::describe_collection(client_, {(*this)[tenant].name(), "src"}).exists();
}

bool Tenants::is_exact(int tenant) const {
  const Database database = (*this)[tenant];
  for (int view = 0; view < views_; ++view) {
    const bson::Owned sorted = bson::concatenated(bson::parse_value(pipeline_of_view(view)),
                                                  bson::parse_value("[{ $sort: { _id: 1 } }]"));
    if (database.aggregate(source_of_view(view), sorted) != database.find(fmt::format("v{}", view))) {
      return false;
    }
  }
  return true;
}

}  // namespace viewtide::harness
