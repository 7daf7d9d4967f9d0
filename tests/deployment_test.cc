// Authentication, TLS, a second cluster, and a replica set whose members lag and fail.

#include <fmt/core.h>

#include <csignal>
#include <filesystem>

#include "mongo/catalog.h"
#include "support/scenario.h"

namespace viewtide::test {
namespace {

using bson::doc;
using harness::Database;

constexpr std::string_view kSeenSums =
    "[{ $group: { _id: '$k', sum: { $sum: '$n' } } }, { $set: { seen: true } }]";
constexpr std::string_view kPassword = "hunter2-s3cret";

// A replica set that takes only TLS connections from users who have logged in.
class SecureServer {
 public:
  SecureServer() {
    const std::string key = files_.path() + "/key";
    const std::string certificate = files_.path() + "/certificate.pem";
    const std::string both = files_.path() + "/both.pem";
    const std::string secret = files_.path() + "/secret";
    harness::Process({"openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj",
                      "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out",
                      certificate})
        .wait();
    harness::write_file(both, harness::read_file(key) + harness::read_file(certificate));
    harness::write_file(secret, "sharedsecret");
    std::filesystem::permissions(secret, std::filesystem::perms::owner_read);
    tls_ = "&tls=true&tlsCAFile=" + certificate;
    Cluster::Options options =
        test_server(1, {"--keyFile", secret, "--tlsMode", "requireTLS", "--tlsCertificateKeyFile", both,
                        "--tlsCAFile", certificate, "--tlsAllowConnectionsWithoutCertificates"});
    options.uri_options = tls_;
    cluster = std::make_unique<Cluster>(options);
    add_user("root", "['root']");
    cluster->reconnect(uri("root") + "&appName=harness");
  }

  void add_user(const std::string& name, const std::string& roles) const {
    cluster->client().run(
        "admin", js(fmt::format("{{ createUser: '{}', pwd: '{}', roles: {} }}", name, kPassword, roles)));
  }

  std::string uri(std::string_view user, std::string_view password = kPassword) const {
    return fmt::format("mongodb://{}:{}@{}/?directConnection=true{}", user, password,
                       cluster->member(0).address(), tls_);
  }

  std::unique_ptr<Cluster> cluster;

 private:
  state::ScratchDirectory files_;
  std::string tls_;
};

SecureServer& secure_server() {
  static SecureServer server;
  return server;
}

TEST(Security, ReadAndReadWriteAreEnough) {
  SecureServer& server = secure_server();
  Scenario view(*server.cluster);
  const Database targets(server.cluster->client(), view.db.name() + "_views");
  server.add_user("modest", fmt::format("[{{ role: 'read', db: '{}' }}, {{ role: 'readWrite', db: '{}' }}]",
                                        view.db.name(), targets.name()));
  view.uri = server.uri("modest");
  view.target_db = &targets;
  view.define(
      "[{ $redact: '$$KEEP' }, { $group: { _id: '$k', sum: { $sum: '$n' } } }, { $redact: '$$KEEP' }]",
      fmt::format("target = {{ db = '{}', collection = 'v' }}\nindexes = ['{{ key: {{ sum: 1 }} }}']",
                  targets.name()));
  view.insert_numbered(0, 20);
  EXPECT_TRUE(ended(view.project.run({"explain"}), 0));
  view.refresh_and_confirm("{ mode: 'build' }");
  view.remove("{ _id: 1 }");
  ASSERT_TRUE(view.pause_at("rows_sent"));
  view.refresh_and_confirm("{ mode: 'incremental' }");
  EXPECT_TRUE(has_fields(view.status(), js("{ state: 'fresh', oplog_headroom_seconds: null }")));
  EXPECT_TRUE(ended(view.project.run({"drop", "--delete-target", "v"}), 0, "was deleted"));
}

TEST(Security, AMissingActionIsNamedAndNotRetried) {
  SecureServer& server = secure_server();
  Scenario view(*server.cluster);
  view.insert_numbered(0, 20);
  server.add_user("reader", fmt::format("[{{ role: 'read', db: '{}' }}]", view.db.name()));
  view.uri = server.uri("reader");
  view.define(kSeenSums);
  const Exited exited = view.project.run({"refresh"});
  EXPECT_TRUE(ended(exited, 1, "lacks the `update` action on " + view.db.name() + "._viewtide.leases"));
  EXPECT_FALSE(contains(exited.err, "trying again"));

  server.cluster->client().run(
      "admin", js(fmt::format("{{ createRole: 'no_streams', roles: [], privileges: [{{ resource: {{ db: "
                              "'{}', collection: '' }}, actions: ['find', 'insert', 'update', "
                              "'remove', 'createCollection', 'createIndex', 'dropCollection', "
                              "'listCollections', 'listIndexes', 'renameCollectionSameDB'] }}] }}",
                              view.db.name())));
  server.add_user("unwatchful", "['no_streams']");
  view.uri = server.uri("unwatchful");
  view.define(kSeenSums);
  view.refresh();
  EXPECT_TRUE(ended(view.project.run({"refresh"}), 1, "lacks the `changeStream` action"));
}

TEST(Security, CredentialsAreNeverShownOrStored) {
  SecureServer& server = secure_server();
  Scenario view(*server.cluster);
  view.insert_numbered(0, 20);
  std::string everything;
  const auto attempt = [&](const std::string& uri, int status, std::string_view message) {
    view.uri = uri;
    view.define(kSeenSums);
    for (const char* command : {"refresh", "explain", "status", "verify"}) {
      const Exited exited = view.project.run({command, "--json"});
      EXPECT_TRUE(ended(exited, status, message)) << uri;
      everything += exited.out + exited.err;
    }
  };
  attempt(server.uri("root"), 0, "");
  attempt(server.uri("root", "hunter2-wrong"), 1, "authentication failed");
  attempt(server.uri("root") + "&authMechanism=GSSAPI&authSource=$external", 1, "SASL");
  attempt(server.uri("root", "hunter2@s3cret"), 2, "percent-encode");
  attempt(server.uri("root", "hunter2/s3cret"), 2, "percent-encode");
  attempt(server.uri("root") + "&connectTimeoutMS=hunter2", 2, "not a valid connection string");
  attempt(server.uri("root") + "' oops", 2, "viewtide.toml:1:");
  attempt(fmt::format("mongodb://root:{}@{}/?tls=true&serverSelectionTimeoutMS=300", kPassword,
                      server.cluster->member(0).address()),
          1, "cannot reach");
  for (const char* records : {"_viewtide.views", "_viewtide.leases"}) {
    everything += bson::to_text(bson::array_of(view.db.find(records)));
  }
  for (const auto& file : std::filesystem::recursive_directory_iterator(view.project.state_path())) {
    if (file.is_regular_file()) everything += harness::read_file(file.path());
  }
  EXPECT_FALSE(contains(everything, "hunter2"));
  EXPECT_FALSE(contains(everything, "s3cret"));
}

TEST(TargetUri, ViewsAndRecordsGoToTheOtherCluster) {
  Cluster other(test_server());
  for (Cluster* cluster : {&other, &standalone()}) {
    Scenario view;
    const Database targets(cluster->client(), view.db.name());
    view.target_db = &targets;
    view.top_settings = "target_uri = '" + cluster->uri() + "'";
    view.define(kSeenSums);
    view.insert_numbered(0, 20);
    view.refresh_and_confirm("{ strategy: 'delta', mode: 'build' }");
    view.remove("{ k: 1 }");
    ASSERT_TRUE(view.pause_at("rows_sent"));
    view.update("{ k: 2 }", "{ $inc: { n: 1 } }");
    view.refresh_and_confirm("{ mode: 'incremental', rows_written: 1 }");
    EXPECT_TRUE(view.db.find("_viewtide.views").empty());
    EXPECT_EQ(targets.find("_viewtide.views").size(), 1U);
  }
}

TEST(TargetUri, ThatLeadsBackCannotOverwriteTheSource) {
  Scenario view;
  view.top_settings = "target_uri = '" + view.uri + "&retryReads=false'";
  view.define("[{ $match: { k: 1 } }]", "target = 'src'");
  view.insert_numbered(0, 20);
  EXPECT_TRUE(
      ended(view.project.run({"rebuild", "--adopt", "--yes", "v"}), 2, "leads to the source's cluster"));
  EXPECT_EQ(view.db.find("src").size(), 20U);
}

TEST(Restore, OntoAnotherClusterMeansARescan) {
  Scenario view;
  view.define(kSeenSums);
  view.insert_numbered(0, 20);
  view.refresh();
  Cluster other(test_server());
  const Database restored(other.client(), view.db.name());
  for (const char* name : {"src", "v", "_viewtide.views", "_viewtide.leases"}) {
    restored.insert(name, bson::array_of(view.db.find(name)));
  }
  restored.remove("src", js("{ _id: 3 }"));
  view.uri = other.uri();
  view.define(kSeenSums);
  EXPECT_TRUE(has_fields(harness::json_lines(view.project.must_run({"refresh", "--json"})).at(0),
                         js("{ mode: 'rescan', rows_written: 1 }")));
  EXPECT_EQ(difference(restored.aggregate("src", js(kSeenSums)), restored.find("v"), Numbers::same_type), "");
}

class ThreeMembers : public testing::Test {
 protected:
  ThreeMembers() {
    for (size_t i = 0; i < 3; ++i) {
      direct.push_back(
          std::make_unique<mongo::Client>(mongo::Uri(cluster.member(i).direct_uri() + "&appName=harness")));
    }
    view.insert_numbered(0, 20);
    view.db.run(js("{ insert: 'ready', documents: [{}], writeConcern: { w: 3, wtimeout: 60000 } }"));
  }

  // The fail point takes hold at the member's next fetch, which a write brings about.
  std::unique_ptr<FailPoint> stop_replication(size_t member) {
    auto stop = std::make_unique<FailPoint>(*direct[member], "stopReplProducer", "'alwaysOn'");
    view.db.insert("ready", js("[{}]"));
    return stop;
  }

  Cluster cluster{test_server(3)};
  std::vector<std::unique_ptr<mongo::Client>> direct;
  Scenario view{cluster};
};

TEST_F(ThreeMembers, ALaggingSecondaryAndALostMajorityGiveNoStaleRow) {
  view.uri += "&readPreference=secondary&wTimeoutMS=1500";
  view.define(kSeenSums);
  view.refresh();
  view.update("{}", "{ $inc: { n: 1 } }");
  view.refresh("{ mode: 'incremental' }");
  {
    const auto lagging = stop_replication(1);
    for (int i = 0; i < 4; ++i) {
      view.update("{}", "{ $inc: { n: 1 } }");
      const Exited exited = view.project.run({"refresh"});
      EXPECT_TRUE(exited.status == 0 ? view.exact() : ended(exited, 1, "timed out"));
    }
    const auto also_lagging = stop_replication(2);
    view.update("{}", "{ $inc: { n: 1 } }");
    EXPECT_TRUE(ended(view.project.run({"refresh"}), 1, "majority"));
  }
  view.db.run(js("{ insert: 'ready', documents: [{}], writeConcern: { w: 3, wtimeout: 60000 } }"));
  view.refresh_and_confirm("{ mode: 'incremental' }");
}

TEST_F(ThreeMembers, AnIndexIsBuiltWhileOneMemberIsBehind) {
  view.define(kSeenSums, "indexes = ['{ key: { sum: 1 } }']");
  const auto behind = stop_replication(2);
  view.refresh("{ mode: 'build' }");
  EXPECT_EQ(mongo::list_indexes(view.db.client(),
                                mongo::describe_collection(view.db.client(), {view.db.name(), "v"}))
                .size(),
            2U);
}

// The view's own writes go elsewhere and succeed, so only the wait for the slice's end can stop the refresh.
TEST_F(ThreeMembers, ASliceThatTheStreamCannotReachTimesOut) {
  const Database targets(standalone().client(), view.db.name());
  view.target_db = &targets;
  view.top_settings = "target_uri = '" + standalone().uri() + "'";
  view.uri += "&wTimeoutMS=1500";
  view.define(kSeenSums);
  view.refresh();
  const auto rows = targets.find("v");
  const bson::Owned checkpoint = view.status()["checkpoint"];
  {
    const auto first = stop_replication(1);
    const auto second = stop_replication(2);
    view.update("{}", "{ $inc: { n: 1 } }");
    EXPECT_TRUE(ended(view.project.run({"refresh"}), 1, "timed out"));
    EXPECT_TRUE(targets.find("v") == rows);
    EXPECT_EQ(bson::to_text(view.status()["checkpoint"]), bson::to_text(checkpoint));
  }
  view.db.run(js("{ insert: 'ready', documents: [{}], writeConcern: { w: 3, wtimeout: 60000 } }"));
  view.refresh_and_confirm("{ mode: 'incremental', changes: 20 }");
}

TEST_F(ThreeMembers, AWriteThatIsRolledBackLeavesNoRow) {
  bson::Owned settings = cluster.client().run("admin", doc("replSetGetConfig", 1))["config"];
  bson::ArrayBuilder members;
  for (const bson::Field& member : settings["members"]) members.add(bson::with(member.value, "priority", 1));
  settings = bson::with(bson::with(settings, "members", members.finish()), "term", {});
  cluster.client().run(
      "admin", doc("replSetReconfig", bson::with(settings, "version", settings["version"].as_int64() + 1)));
  view.define(kSeenSums);
  view.refresh();
  view.db.run(js("{ insert: 'ready', documents: [{}], writeConcern: { w: 3, wtimeout: 60000 } }"));

  auto first = stop_replication(1);
  auto second = stop_replication(2);
  view.insert("[{ _id: 'phantom', k: 'phantom', n: 1 }]");
  const auto paused = view.pause_at("slice_fixed");
  ASSERT_TRUE(paused);
  cluster.member(0).process().signal(SIGKILL);
  first.reset();
  second.reset();
  paused->signal(SIGCONT);
  EXPECT_TRUE(ended(paused->wait(), 0));
  harness::poll_until("our own client has found the new primary", [&] {
    try {
      return view.db.find("src").size() == 20;
    } catch (const mongo::Error&) {
      return false;
    }
  });
  EXPECT_TRUE(view.exact());
}

}  // namespace
}  // namespace viewtide::test
