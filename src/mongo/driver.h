#pragma once

#include <mongoc/mongoc.h>

#include <memory>

#include "bson/value.h"

// Ownership of libmongoc's objects. Private to this folder.
namespace viewtide::mongo {

template <auto Destroy>
struct Destroyer {
  template <typename Object>
  void operator()(Object* object) const {
    Destroy(object);
  }
};

template <typename Object, auto Destroy>
using Handle = std::unique_ptr<Object, Destroyer<Destroy>>;

using UriHandle = Handle<mongoc_uri_t, mongoc_uri_destroy>;
using SessionHandle = Handle<mongoc_client_session_t, mongoc_client_session_destroy>;

// The driver's own log can quote a connection string, so it is turned off; errors reach us as return values.
inline void start_driver() {
  [[maybe_unused]] static const bool started = [] {
    mongoc_init();
    mongoc_log_set_handler(nullptr, nullptr);
    return true;
  }();
}

// For a failure that never got a reply from the server.
[[noreturn]] void throw_driver_error(const bson_error_t& error);

inline bson::Value view_of(const bson_t* document) {
  return {bson::Type::document, {reinterpret_cast<const char*>(bson_get_data(document)), document->len}};
}

// A bson_t for the driver to read or fill.
class DriverDocument {
 public:
  DriverDocument() { bson_init(&document_); }
  explicit DriverDocument(bson::Value borrowed) {
    bson_init_static(&document_, reinterpret_cast<const uint8_t*>(borrowed.bytes().data()),
                     borrowed.bytes().size());
  }
  ~DriverDocument() { bson_destroy(&document_); }
  DriverDocument(const DriverDocument&) = delete;
  DriverDocument& operator=(const DriverDocument&) = delete;

  bson_t* get() { return &document_; }
  bson::Value value() const { return view_of(&document_); }

 private:
  bson_t document_{};
};

}  // namespace viewtide::mongo
