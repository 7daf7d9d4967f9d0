#pragma once

#include <string>
#include <vector>

#include "mongo/client.h"

namespace viewtide::harness {

// One collection, as mongodump saves it.
struct Dump {
  std::string collection;
  bson::Owned uuid;
  bson::Owned options;
  bson::Owned documents;
};

// The few things that an application does with a database. Writes are acknowledged by the primary alone.
class Database {
 public:
  Database(mongo::Client& client, std::string name) : client_(client), name_(std::move(name)) {}

  mongo::Client& client() const { return client_; }
  const std::string& name() const { return name_; }

  bson::Owned run(bson::Value command) const { return client_.run(name_, command); }
  void insert(const std::string& collection, bson::Value documents) const;
  // Operators and pipelines change every match; a plain document replaces the first.
  void update(const std::string& collection, bson::Value filter, bson::Value change) const;
  void remove(const std::string& collection, bson::Value filter) const;
  std::vector<bson::Owned> aggregate(const std::string& collection, bson::Value pipeline,
                                     bson::Value options = {}) const;
  // In _id order.
  std::vector<bson::Owned> find(const std::string& collection) const;

  Dump dump(const std::string& collection) const;
  // As `mongorestore --drop --preserveUUID` does. Readers see all of the documents or none.
  void restore(const Dump& dump) const;

 private:
  mongo::Client& client_;
  std::string name_;
};

}  // namespace viewtide::harness
