#include "strategy/delta/rejected_documents.h"

#include "bson/ordered_key.h"
#include "state/layout.h"

namespace viewtide::strategy {

using Kind = control::Rejection::Kind;

RejectedDocuments::RejectedDocuments(state::Store& store, size_t step, plan::Place place,
                                     control::Quarantine& quarantine)
    : queue_(store, state::prefix(state::Table::rejected, step)),
      place_(std::move(place)),
      quarantine_(quarantine) {
  for (state::Scan entry = queue_.scan(); entry.valid(); entry.next()) {
    ids_.emplace(entry.key(), bson::unpack(entry.value()));
  }
}

std::vector<bson::Owned> RejectedDocuments::ids() const {
  std::vector<bson::Owned> ids;
  ids.reserve(ids_.size());
  for (const auto& [origin, id] : ids_) ids.push_back(id);
  return ids;
}

void RejectedDocuments::reject(bson::Value id, const std::string& error) {
  quarantine_.add({Kind::document, id, error, place_});
  queue_.push(ids_.emplace(bson::ordered_key(id), id).first->first, bson::pack(id));
}

std::vector<bson::Owned> RejectedDocuments::accept(std::span<const std::string> origins) {
  std::vector<bson::Owned> released;
  for (const std::string& origin : origins) {
    if (const auto entry = ids_.extract(origin)) {
      quarantine_.release(Kind::document, entry.mapped(), place_);
      queue_.erase(origin);
      released.push_back(entry.mapped());
    }
  }
  return released;
}

}  // namespace viewtide::strategy
