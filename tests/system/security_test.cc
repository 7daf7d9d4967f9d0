// Authentication, roles and TLS.

#include <fmt/core.h>

#include <filesystem>

#include "harness/tenants.h"
#include "support/scenario.h"

namespace viewtide::test {
namespace {

using harness::Database;

constexpr std::string_view kPassword = "hunter2-s3cret";

// A replica set that takes only TLS connections from users who have logged in.
class SecureServer {
 public:
  // `extension` goes into the server's certificate.
  explicit SecureServer(const std::string& extension = "keyUsage=digitalSignature,keyCertSign") {
    const std::string key = files_.path() + "/key";
    const std::string certificate = files_.path() + "/certificate.pem";
    const std::string both = files_.path() + "/both.pem";
    const std::string secret = files_.path() + "/secret";
    harness::Process({"openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj",
                      "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1", "-addext", extension,
                      "-keyout", key, "-out", certificate})
        .wait();
    harness::write_file(both, harness::read_file(key) + harness::read_file(certificate));
    harness::write_file(secret, "sharedsecret");
    std::filesystem::permissions(secret, std::filesystem::perms::owner_read);
    tls_ = "&tls=true&tlsCAFile=" + certificate;
    Cluster::Options options =
        test_server(1, {"--keyFile", secret, "--tlsMode", "requireTLS", "--tlsCertificateKeyFile", both,
                        "--tlsCAFile", certificate, "--tlsAllowConnectionsWithoutCertificates"});
    options.uri_options = tls_ + "&tlsDisableCertificateRevocationCheck=true";
    cluster = std::make_unique<Cluster>(options);
    add_user("root", "['root']");
    cluster->reconnect(uri("root") + "&appName=harness&tlsDisableCertificateRevocationCheck=true");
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

TEST(Security, WithRightsInSingleDatabasesEachHasItsOwnStream) {
  SecureServer& server = secure_server();
  const harness::Tenants tenants(server.cluster->client(), "tenant_", 3);
  for (int tenant = 0; tenant < 3; ++tenant) tenants.change(tenant);
  server.add_user(
      "landlord",
      "[{ role: 'readWrite', db: 'tenant_0' }, { role: 'readWrite', db: 'tenant_1' }, 'clusterMonitor']");
  const harness::Project project;
  project.configure(fmt::format("uri = '{}'\n{}", server.uri("landlord"), tenants.tables()));
  const harness::Service service = project.serve();
  for (int round = 0; round < 2; ++round) {
    tenants.change(round, 5);
    harness::poll_until("both are exact", [&] { return tenants.is_exact(0) && tenants.is_exact(1); });
  }
  harness::poll_until("idle checkpoints move on",
                      [&] { return tenants[1].find("_viewtide.views").at(0)["idle"].present(); });
  EXPECT_TRUE(service.has_logged("may not watch the whole cluster"));
  EXPECT_FALSE(service.has_logged_error()) << service.process->errors_so_far();
  // The user sees that this one exists, and no more.
  EXPECT_TRUE(service.has_logged("tenant_2 matches `databases`, but gets no views"));
  EXPECT_TRUE(tenants[2].find("v0").empty());

  // Other threads come and go for a moment.
  auto threads = service.process->count_of("task");
  for (const Stopwatch watch; watch.seconds() < 0.5;) {
    threads = std::min(threads, service.process->count_of("task"));
  }
  tenants.drop(1);
  harness::poll_until("its stream's thread has ended",
                      [&] { return service.process->count_of("task") < threads; });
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
      fmt::format(
          "target = {{ db = '{}', collection = 'v' }}\nindexes = ['{{ key: {{ sum: 1 }} }}']\nfeed = '1d'",
          targets.name()));
  view.insert_numbered(0, 20);
  EXPECT_TRUE(ended(view.project.run({"explain"}), 0));
  view.refresh_and_confirm("{ mode: 'build' }");
  view.remove("{ _id: 1 }");
  ASSERT_TRUE(view.pause_at("rows_sent"));
  view.refresh_and_confirm("{ mode: 'incremental' }");
  EXPECT_TRUE(ended(view.project.run({"tail", "v"}), 0, "update { _id: 1, sum: 12 } -> { _id: 1, sum: 11 }"));
  EXPECT_TRUE(has_fields(view.status(), js("{ state: 'fresh', oplog_headroom_seconds: null }")));
  EXPECT_TRUE(ended(view.project.run({"drop", "--delete-target", "v"}), 0, "was deleted"));
}

TEST(Security, AMissingActionIsNamedAndNotRetried) {
  SecureServer& server = secure_server();
  Scenario view(*server.cluster);
  view.insert_numbered(0, 20);
  server.add_user("reader", fmt::format("[{{ role: 'read', db: '{}' }}]", view.db.name()));
  view.uri = server.uri("reader");
  view.define(kSums);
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
  view.define(kSums);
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
    view.define(kSums);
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
  attempt(fmt::format("mongodb://root@{}/", server.cluster->member(0).address()), 2, "no password");
  attempt(fmt::format("mongodb://root@{}/?authMechanism=scram-sha-256", server.cluster->member(0).address()),
          2, "no password");
  attempt(server.uri("root", ""), 2, "no password");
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

TEST(Security, AConnectionThatDropsDuringALoginIsTriedAgain) {
  SecureServer& server = secure_server();
  Scenario view(*server.cluster);
  view.insert_numbered(0, 20);
  view.uri = server.uri("root");
  view.define(kSums);
  const FailPoint dropped(
      view.db.client(), "failCommand", "{ times: 2 }",
      "{ appName: 'viewtide', failCommands: ['saslStart', 'saslContinue'], closeConnection: true }");
  EXPECT_TRUE(ended(view.project.run({"refresh"}), 0, "lost the connection"));
  EXPECT_EQ(dropped.turn_off(), 2);
  EXPECT_TRUE(view.exact());
}

TEST(Security, ACertificateThatDemandsStaplingNeedsIt) {
  const SecureServer server("tlsfeature=status_request");
  Scenario view(*server.cluster);
  view.insert_numbered(0, 20);
  view.uri = server.uri("root") + "&serverSelectionTimeoutMS=1000";
  view.define(kSums);
  EXPECT_TRUE(ended(view.project.run({"refresh"}), 1, "TLS handshake failed"));
  view.uri += "&tlsDisableCertificateRevocationCheck=true";
  view.define(kSums);
  view.refresh("{ mode: 'build' }");
}

TEST(Security, ThePackageBringsTheRootCertificates) {
  const std::filesystem::path build = std::filesystem::path(harness::program()).parent_path();
  EXPECT_TRUE(
      contains(harness::read_file(build / "CPackConfig.cmake"), R"(PACKAGE_DEPENDS "ca-certificates")"));
}

// The oplog would show that nothing was lost, but `read` does not cover it.
TEST(Security, ARestartThatMayHaveBeenARestoreMeansARescan) {
  const SecureServer server;
  Scenario view(*server.cluster);
  const Database targets(standalone().client(), view.db.name());
  server.add_user("reader", fmt::format("[{{ role: 'read', db: '{}' }}]", view.db.name()));
  view.uri = server.uri("reader");
  view.target_db = &targets;
  view.top_settings = "target_uri = '" + standalone().uri() + "'";
  view.define(kSums);
  view.insert_numbered(0, 20);
  view.refresh();
  server.cluster->while_stopped(&harness::Server::back_up);
  view.project.must_run({"refresh"});
  view.remove("{ _id: 1 }");
  EXPECT_TRUE(ended(view.project.run({"history"}), 0, "a restore cannot be ruled out"));
  EXPECT_TRUE(ended(view.project.run({"refresh"}), 0, "incremental"));
  EXPECT_TRUE(view.exact());
}

}  // namespace

}  // namespace viewtide::test
