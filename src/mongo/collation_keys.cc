#include "mongo/collation_keys.h"

#include <array>

#include "base/hash.h"
#include "bson/builder.h"
#include "mongo/cursor.h"
#include "mongo/error.h"

namespace viewtide::mongo {
namespace {

using bson::doc;
using Texts = std::span<const std::string_view>;

constexpr auto kSamples = std::to_array<std::string_view>({"", "aZ 10-9_", "Éßøİı", "яΩאع", "中あ한😀"});

struct Keys {
  std::string samples;
  std::vector<std::string> of_texts;
};

// Every request has the samples too, since members differ while a cluster is upgraded.
Keys request_keys(Client& client, const std::string& database, bson::Value options, Texts texts) {
  const bson::Owned all = bson::concatenated(bson::array_of(kSamples), bson::array_of(texts));
  const bson::Owned key =
      doc("$_internalKeyStringValue", doc({{"input", "$text"}, {"collation", bson::literal(options)}}));
  const bson::Owned pipeline = bson::array({doc("$documents", bson::array({doc("text", bson::literal(all))})),
                                            doc("$unwind", "$text"), doc("$replaceWith", doc("key", key))});
  Keys keys;
  size_t count = 0;
  Cursor(client, database, aggregate_command({database, ""}, pipeline)).for_each([&](bson::Value result) {
    (count++ < kSamples.size() ? keys.samples : keys.of_texts.emplace_back()) += result["key"].as_binary();
  });
  keys.samples = to_hex(digest(keys.samples));
  return keys;
}

Texts first_request(Texts texts) {
  constexpr size_t kMostBytes = size_t{2} << 20U;
  constexpr size_t kBytesPerElement = 16;
  size_t count = 0;
  for (size_t bytes = 0; count < texts.size(); ++count) {
    bytes += kBytesPerElement + texts[count].size();
    if (count > 0 && bytes > kMostBytes) break;
  }
  return texts.first(count);
}

}  // namespace

std::optional<std::string> sample_collation_keys(Client& client, const std::string& database,
                                                 bson::Value options) {
  constexpr int kUnknownOperator = 168;
  constexpr int kNotInStableApi = 323;
  try {
    return request_keys(client, database, options, {}).samples;
  } catch (const Error& error) {
    if (error.code() == kUnknownOperator || error.code() == kNotInStableApi ||
        error.code() == code::kAtlasRefusal) {
      return std::nullopt;
    }
    throw;
  }
}

bson::Collation collation_on(const Uri& uri, const std::string& database, bson::Value options,
                             const std::string& samples) {
  const auto fetch = [uri, database, options = bson::Owned(options), samples](Texts texts) {
    Client client(uri);
    std::vector<std::string> all;
    try {
      while (all.size() < texts.size()) {
        Keys keys = request_keys(client, database, options, first_request(texts.subspan(all.size())));
        if (keys.samples != samples) {
          throw ConcurrentChange("the server's keys for the collation have changed");
        }
        std::ranges::move(keys.of_texts, std::back_inserter(all));
      }
    } catch (const Error& error) {
      error.rethrow_as_no_fault_of_data();
    }
    return all;
  };
  return {options, fetch};
}

}  // namespace viewtide::mongo
