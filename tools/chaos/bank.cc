#include "chaos/bank.h"

#include <fmt/core.h>

#include <array>
#include <random>

#include "base/error.h"
#include "bson/builder.h"
#include "bson/print.h"
#include "bson/shell_parser.h"

namespace viewtide::harness {
namespace {

using bson::array;
using bson::doc;
using bson::parse_value;

constexpr int kAccounts = 300;
constexpr int kBranches = 12;
// An account falls due within this time of a write, or else long after the campaign.
constexpr Duration kLatestDue{1000};

struct View {
  std::string_view name;
  std::string_view strategy;
  std::string_view pipeline;
  std::string_view options = "{}";
};

constexpr auto kViews = std::to_array<View>(
    {{"by_branch", "delta",
      "[{ $group: { _id: '$branch', total: { $sum: '$balance' }, most: { $max: '$balance' } } }]"},
     {"by_city", "delta",
      "[{ $lookup: { from: 'branches', localField: 'branch', foreignField: '_id', as: 'at' } }, { $group: { "
      "_id: { $first: '$at.city' }, total: { $sum: '$balance' } } }]"},
     {"by_due", "delta", "[{ $group: { _id: { $lt: ['$due', '$$NOW'] }, total: { $sum: '$balance' } } }]"},
     {"by_owner", "delta", "[{ $group: { _id: '$owner', total: { $sum: '$balance' } } }]",
      "{ collation: { locale: 'en', strength: 2 } }"},
     {"in_facets", "delta",
      "[{ $facet: { sums: [{ $group: { _id: '$branch', total: { $sum: '$balance' } } }], top: [{ $sort: { "
      "balance: -1, _id: 1 } }, { $limit: 3 }] } }, "
      "{ $project: { _id: 'all', total: { $sum: '$sums.total' }, top: '$top._id' } }]"},
     {"by_members", "delta",
      "[{ $group: { _id: '$branch' } }, { $lookup: { from: 'accounts', localField: '_id', foreignField: "
      "'branch', as: 'members' } }, "
      "{ $project: { total: { $sum: '$members.balance' } } }]"},
     {"by_running_total", "delta",
      "[{ $setWindowFields: { partitionBy: '$branch', sortBy: { _id: 1 }, output: { so_far: { $sum: "
      "'$balance', window: { documents: ['unbounded', 'current'] } } } } }, "
      "{ $group: { _id: '$branch', total: { $last: '$so_far' } } }]"},
     {"in_buckets", "bucket", "[{ $group: { _id: '$branch', total: { $sum: '$balance' } } }]"}});

// These write into the bank's own documents. `rows` gives what their field should hold, by _id.
struct WriteBack {
  std::string_view name;
  std::string_view strategy;
  std::string_view target;
  std::string_view field;
  std::string_view rows;
};

constexpr auto kWriteBacks = std::to_array<WriteBack>(
    {{"on_branches", "delta", "branches", "total",
      "{ $group: { _id: '$branch', total: { $sum: '$balance' } } }"},
     {"on_branches_too", "bucket", "branches", "accounts",
      "{ $group: { _id: '$branch', accounts: { $sum: 1 } } }"},
     {"on_accounts", "delta", "accounts", "owes",
      "{ $match: { balance: { $lt: 0 } } }, { $project: { owes: { $abs: '$balance' } } }"}});

bson::Owned upsert(std::string_view collection, int id, const bson::Owned& change) {
  return doc({{"update", collection},
              {"updates", array({doc({{"q", doc("_id", id)}, {"u", change}, {"upsert", true}})})}});
}

// Cash goes from one branch to another, so a lost write shows in the sum. The first is saved whole, without
// the views' fields, as an application does that knows nothing of them.
void move_cash(mongo::Transaction& transaction, int from, int to) {
  const bson::Owned found =
      transaction.run("bank", doc({{"find", "branches"}, {"filter", doc("_id", from)}}));
  const bson::Value branch = found["cursor"]["firstBatch"].first();
  const bson::Owned saved =
      doc({{"city", branch["city"]}, {"at", branch["at"]}, {"cash", branch["cash"].as_int64() - 1}});
  transaction.run("bank", upsert("branches", from, saved));
  transaction.run("bank", upsert("branches", to, doc("$inc", doc("cash", 1))));
}

void check_write_back(const Database& database, const WriteBack& view) {
  const std::string target(view.target);
  const bson::Owned actual = bson::array_of(database.aggregate(
      target, parse_value(fmt::format("[{{ $match: {{ {0}: {{ $exists: true }} }} }}, {{ $project: {{ {0}: 1 "
                                      "}} }}, {{ $sort: {{ _id: 1 }} }}]",
                                      view.field))));
  const bson::Owned expected = bson::array_of(database.aggregate(
      "accounts",
      parse_value(fmt::format(
          "[{}, {{ $lookup: {{ from: '{}', localField: '_id', foreignField: '_id', as: 'there' }} }}, "
          "{{ $unwind: '$there' }}, {{ $unset: 'there' }}, {{ $sort: {{ _id: 1 }} }}]",
          view.rows, target))));
  if (expected != actual) {
    throw Error(
        fmt::format("{} should be {}\nbut is {}", view.name, bson::to_text(expected), bson::to_text(actual)));
  }
}

// Most move some money. The rest close an account and move all of its money, or move a branch to another
// city.
void transact(mongo::Client& client, std::mt19937_64& random) {
  const auto below = [&](int limit) { return static_cast<int>(random() % static_cast<uint64_t>(limit)); };
  const auto pay = [&](int64_t amount) {
    const Date due = std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now()) +
                     (below(2) == 0 ? Duration(below(kLatestDue.count())) : std::chrono::days(1));
    const std::string owner{static_cast<char>((below(2) == 0 ? 'a' : 'A') + below(26))};
    return doc({{"$inc", doc("balance", amount)},
                {"$set", doc({{"branch", below(kBranches)}, {"due", due}, {"owner", owner}})}});
  };
  mongo::Transaction transaction(client);
  int64_t amount = below(1000);
  if (below(5) == 0) {
    amount = transaction
                 .run("bank", doc({{"findAndModify", "accounts"},
                                   {"query", doc("_id", below(kAccounts))},
                                   {"remove", true}}))["value"]["balance"]
                 .as_int64();
  } else {
    transaction.run("bank", upsert("accounts", below(kAccounts), pay(-amount)));
  }
  transaction.run("bank", upsert("accounts", below(kAccounts), pay(amount)));
  if (below(10) == 0) {
    transaction.run("bank",
                    upsert("branches", below(kBranches),
                           doc({{"$set", doc("city", below(4))}, {"$currentDate", doc("at", true)}})));
  }
  if (below(4) == 0) move_cash(transaction, below(kBranches), below(kBranches));
  transaction.commit();
}

}  // namespace

std::string Bank::views() {
  std::string tables;
  for (const View& view : kViews) {
    // A reconciliation would mend what the campaign is looking for. No document is bad, so a quarantine is a
    // failure.
    tables += fmt::format(
        "[views.{}]\nsource = 'accounts'\nstrategy = '{}'\nreconcile = 'never'\non_error = "
        "'quarantine'\npipeline = \"db.accounts.aggregate({}, {})\"\nfeed = '{}'\n",
        view.name, view.strategy, view.pipeline, view.options, view.strategy == "delta" ? "1d" : "off");
  }
  for (const WriteBack& view : kWriteBacks) {
    tables += fmt::format(
        "[views.{}]\nsource = 'accounts'\nstrategy = '{}'\nreconcile = 'never'\non_error = "
        "'quarantine'\nmax_delete = '100%'\nfeed = '{}'\n"
        "pipeline = \"[{}, {{ $merge: {{ into: '{}', whenNotMatched: 'discard' }} }}]\"\n",
        view.name, view.strategy, view.strategy == "delta" ? "1d" : "off", view.rows, view.target);
  }
  return tables + "[sources.branches]\nwatermark = 'at'\n";
}

Bank::Bank(Cluster& cluster, uint64_t seed)
    : uri_(cluster.uri() + "&appName=harness&serverSelectionTimeoutMS=2000") {
  cluster.client().run_durably(
      "bank", parse_value("{ create: 'accounts', changeStreamPreAndPostImages: { enabled: true } }"));
  cluster.client().run_durably("bank", doc("create", "branches"));
  writer_ = std::jthread([this, seed](const std::stop_token& stop) { keep_writing(stop, seed); });
  reader_ = std::jthread([this](const std::stop_token& stop) { keep_reading(stop); });
}

void Bank::hold_writes() {
  writing_ = false;
  const std::lock_guard lock(write_under_way_);
  std::this_thread::sleep_for(kLatestDue);
}

void Bank::keep_writing(const std::stop_token& stop, uint64_t seed) {
  std::mt19937_64 random(seed);
  mongo::Client client{mongo::Uri(uri_)};
  for (; !stop.stop_requested(); std::this_thread::sleep_for(Duration(20))) {
    const std::lock_guard lock(write_under_way_);
    try {
      if (!writing_) continue;
      transact(client, random);
      ++transactions_;
    } catch (const Error&) {
      client.reconnect();
    }
  }
}

void Bank::keep_reading(const std::stop_token& stop) {
  mongo::Client client{mongo::Uri(uri_)};
  const bson::Owned in_snapshot = parse_value("{ readConcern: { level: 'snapshot' } }");
  for (; !stop.stop_requested(); std::this_thread::sleep_for(Duration(20))) {
    try {
      for (const View& view : kViews) {
        if (view.strategy != "delta") continue;
        int64_t sum = 0;
        for (const bson::Owned& row :
             Database(client, "bank").aggregate(std::string(view.name), array(), in_snapshot)) {
          sum += row["total"].as_int64();
        }
        if (sum != 0) imbalance_ = sum;
        ++reads_;
      }
    } catch (const Error&) {
      client.reconnect();
    }
  }
}

void Bank::copy_views(const Database& database) {
  replicas_.clear();
  for (const View& view : kViews) {
    if (view.strategy == "delta") {
      replicas_.emplace_back(database, FeedReplica::Shape{std::string(view.name)});
    }
  }
}

void Bank::replay_feeds() {
  for (FeedReplica& replica : replicas_) entries_ += std::ssize(replica.replay());
}

void Bank::check_reads() const {
  if (imbalance_ != 0) {
    throw Error(fmt::format("a reader found that the rows of a view add up to {}", imbalance_.load()));
  }
}

void Bank::check_rows(const Database& database) const {
  check_reads();
  for (const WriteBack& view : kWriteBacks) check_write_back(database, view);
  for (const auto& [collection, field] :
       {std::pair("accounts", "$balance"), std::pair("branches", "$cash")}) {
    const auto sums = database.aggregate(
        collection, array({doc("$group", doc({{"_id", 0}, {"sum", doc("$sum", field)}}))}));
    if (!sums.empty() && sums.front()["sum"].as_int64() != 0) {
      throw Error(fmt::format("a write to {} was lost", collection));
    }
  }
  const bson::Owned by_id = doc("$sort", doc("_id", 1));
  for (const View& view : kViews) {
    const bson::Owned sorted =
        bson::ArrayBuilder().add(by_id).add_all(parse_value(view.pipeline)).add(by_id).finish();
    const bson::Owned expected =
        bson::array_of(database.aggregate("accounts", sorted, parse_value(view.options)));
    const bson::Owned actual = bson::array_of(database.find(std::string(view.name)));
    if (expected != actual) {
      throw Error(fmt::format("{} should be {}\nbut is {}", view.name, bson::to_text(expected),
                              bson::to_text(actual)));
    }
  }
}

}  // namespace viewtide::harness
