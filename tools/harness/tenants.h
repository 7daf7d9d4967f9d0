#pragma once

#include <string>

#include "harness/database.h"

namespace viewtide::harness {

// Databases that are numbered after one prefix, each with a small collection `src` and the same views of it.
class Tenants {
 public:
  // The views are v0, v1 and so on. The second reads the first.
  Tenants(mongo::Client& client, std::string prefix, int views)
      : client_(client), prefix_(std::move(prefix)), views_(views) {}

  // The tables of viewtide.toml, each with these further lines.
  std::string tables(std::string_view settings = "") const;

  Database operator[](int tenant) const { return {client_, prefix_ + std::to_string(tenant)}; }
  // Changes a row of each view. The first change makes the database.
  void change(int tenant, int amount = 1) const;
  void drop(int tenant) const;
  bool exists(int tenant) const;
  // Whether each view holds the server's own result.
  bool is_exact(int tenant) const;

 private:
  mongo::Client& client_;
  std::string prefix_;
  int views_;
};

}  // namespace viewtide::harness
