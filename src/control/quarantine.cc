#include "control/quarantine.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "bson/print.h"

namespace viewtide::control {
namespace {

constexpr std::array<std::string_view, 4> kKindNames{"document", "group", "bucket", "row"};
constexpr size_t kMostBytes = size_t{4} << 20U;
constexpr size_t kLongestError = 600;

std::string_view name_of(Rejection::Kind kind) { return kKindNames.at(static_cast<size_t>(kind)); }

std::string entry_key(Rejection::Kind kind, bson::Value id, const plan::Place& place = {}) {
  return static_cast<char>(kind) + bson::ordered_key(id) + place.name + static_cast<char>(place.side);
}

}  // namespace

std::string Rejection::describe() const {
  const std::string name = bson::to_brief_text(id);
  if (kind == Kind::row) {
    return fmt::format("cannot write the row {}{}{}", name, error.starts_with('(') ? " " : ": ", error);
  }
  if (kind == Kind::bucket) return fmt::format("cannot write the bucket {}: {}", name, error);
  return fmt::format("the pipeline fails on the {} with _id {}: {}", name_of(kind), name, error);
}

bson::Owned Rejection::to_bson() const {
  return bson::doc({{"kind", name_of(kind)},
                    {"id", id},
                    {"error", error},
                    {place.side == plan::Place::Side::before ? "before" : "after",
                     place.name.empty() ? bson::Owned() : place.name}});
}

Rejection Rejection::from_bson(bson::Value stored) {
  const bool before = stored["before"].present();
  return {.kind = static_cast<Kind>(std::ranges::find(kKindNames, stored["kind"].as_string()) -
                                    kKindNames.begin()),
          .id = stored["id"],
          .error = std::string(stored["error"].as_string()),
          .place = {std::string(stored[before ? "before" : "after"].as_string()),
                    before ? plan::Place::Side::before : plan::Place::Side::after}};
}

void Quarantine::add(Rejection rejection) {
  if (halts()) {
    throw Error(rejection.describe() + ". Mend the data or the pipeline; the next refresh tries again");
  }
  release(rejection.kind, rejection.id, rejection.place);
  bytes_ += rejection.id.bytes().size();
  if (entries_.size() == kMostEntries || bytes_ > kMostBytes) {
    throw Error(
        fmt::format("{}. The quarantine is full ({} entries, or 4 MiB of ids), so the view halts; mend the "
                    "pipeline or the data",
                    rejection.describe(), kMostEntries));
  }
  rejection.error = shortened(rejection.error, kLongestError);
  const std::string key = entry_key(rejection.kind, rejection.id, rejection.place);
  entries_.emplace(key, std::move(rejection));
}

void Quarantine::release(Rejection::Kind kind, bson::Value id, const plan::Place& place) {
  if (entries_.empty()) return;
  if (const auto entry = entries_.extract(entry_key(kind, id, place))) {
    bytes_ -= entry.mapped().id.bytes().size();
  }
}

void Quarantine::release_all(Rejection::Kind kind) {
  std::erase_if(entries_, [&](const auto& entry) {
    if (entry.second.kind == kind) bytes_ -= entry.second.id.bytes().size();
    return entry.second.kind == kind;
  });
}

bool Quarantine::has(Rejection::Kind kind, bson::Value id) const {
  return !entries_.empty() && entries_.contains(entry_key(kind, id));
}

std::vector<bson::Value> Quarantine::ids(Rejection::Kind kind) const {
  std::vector<bson::Value> ids;
  for (const auto& [key, rejection] : entries_) {
    if (rejection.kind == kind) ids.push_back(rejection.id);
  }
  return ids;
}

bson::Owned Quarantine::to_bson() const {
  bson::ArrayBuilder entries;
  for (const auto& [key, rejection] : entries_) entries.add(rejection.to_bson());
  return entries.finish();
}

}  // namespace viewtide::control
