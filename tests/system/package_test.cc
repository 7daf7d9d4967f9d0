// Runs the main job from each file of build/dist/, away from the checkout. It needs root, for chroot.

#include <fmt/core.h>

#include <csignal>
#include <filesystem>

#include "bson/print.h"
#include "support/serving.h"

namespace viewtide::test {
namespace {

namespace fs = std::filesystem;

std::string package_ending(std::string_view ending) {
  for (const fs::path& file : fs::directory_iterator(VIEWTIDE_ROOT "/build/dist")) {
    if (file.string().ends_with(ending)) return file;
  }
  throw Error(fmt::format("there is no {} in build/dist; run ./dev package", ending));
}

std::string output_of(const Words& command) {
  const Exited exited = harness::Process(command).wait();
  EXPECT_TRUE(ended(exited, 0)) << command.front();
  return exited.out + exited.err;
}

// `start` is all that comes before the program's own arguments, and reads its configuration from `config`.
void run_main_job(const Words& start, const std::string& config) {
  Scenario view;
  view.top_settings = "listen = '127.0.0.1:0'\ntimezone = 'Europe/Paris'";
  view.uri.replace(view.uri.find("127.0.0.1"), std::string_view("127.0.0.1").size(), "localhost");
  view.define(kSums, "reconcile = '30 3 * * *'");
  harness::write_file(config, view.toml());
  const auto command = [&](const std::string& name) {
    Words words = start;
    words.push_back(name);
    return words;
  };

  view.insert_numbered(0, 100);
  EXPECT_TRUE(contains(output_of(command("refresh")), "v: build"));
  view.remove("{ _id: 1 }");
  EXPECT_TRUE(contains(output_of(command("refresh")), "v: incremental, 1 change"));
  EXPECT_TRUE(view.exact());

  harness::Process service(command("run"));
  view.remove("{ _id: 2 }");
  EXPECT_TRUE(catches_up(view));
  EXPECT_EQ(harness::read_file(fmt::format("/proc/{}/comm", service.id())), "viewtide\n");
  service.signal(SIGTERM);
  EXPECT_TRUE(ended(service.wait(), 0, "the status page is at"));
  EXPECT_TRUE(contains(output_of(command("verify")), "exact"));
}

// The system has no C library at all, so the archive relies on no release of one.
TEST(Package, TheArchiveRunsFromAnyFolderOfABareSystem) {
  const state::ScratchDirectory scratch;
  const fs::path root = scratch.path();
  const std::string folder = "opt/a b:c;$d";
  for (const std::string& name : Words{folder, "etc", "tmp", "usr/share"}) {
    fs::create_directories(root / name);
  }
  output_of({"tar", "-xf", package_ending(".tar.gz"), "--strip-components=1", "-C", root / folder});
  output_of({"cp", "-a", "/usr/share/zoneinfo", root / "usr/share"});
  harness::write_file(root / "etc/hosts", "127.0.0.1 localhost\n");
  fs::create_symlink(folder + "/bin/viewtide", root / "link");

  run_main_job({"env", "-i", "/usr/sbin/chroot", root, "/link"}, root / "viewtide.toml");
  EXPECT_TRUE(contains(output_of({root / "link", "--version"}), "viewtide "));
}

TEST(Package, TheImageRunsAsItsOwnUserWithRootsAndZones) {
  const state::ScratchDirectory scratch;
  const fs::path folder = scratch.path();
  output_of({"tar", "-xf", package_ending(".oci.tar"), "-C", folder});
  const std::string tags = output_of({"umoci", "list", "--layout", folder});
  output_of({"umoci", "unpack", "--image",
             fmt::format("{}:{}", folder.string(), tags.substr(0, tags.find('\n'))), folder / "bundle"});

  const bson::Owned process =
      bson::from_json(harness::read_file(folder / "bundle/config.json")).value()["process"];
  EXPECT_TRUE(has_fields(
      process,
      js("{ args: ['/usr/bin/viewtide', 'run'], user: { uid: 10001, gid: 10001 }, cwd: '/etc/viewtide' }")));
  const fs::path root = folder / "bundle/rootfs";
  EXPECT_TRUE(
      contains(harness::read_file(root / fs::read_symlink(root / "usr/lib/ssl/cert.pem").relative_path()),
               "BEGIN CERTIFICATE"));

  // What a container's runtime would do.
  harness::write_file(root / "etc/hosts", "127.0.0.1 localhost\n");
  Words start{"env", "-i"};
  for (const bson::Field& variable : process["env"]) start.emplace_back(variable.value.as_string());
  start.insert(start.end(), {"unshare", "--root", root, "--wd", "/etc/viewtide", "--setuid", "10001",
                             "--setgid", "10001", "/usr/bin/viewtide"});
  run_main_job(start, root / "etc/viewtide/viewtide.toml");
  EXPECT_FALSE(fs::is_empty(root / "var/lib/viewtide"));
}

TEST(Package, TheDebRunsAndSystemdAcceptsItsUnit) {
  const state::ScratchDirectory scratch;
  const fs::path root = scratch.path();
  output_of({"dpkg-deb", "--extract", package_ending(".deb"), root});
  run_main_job({root / "usr/bin/viewtide", "-c", root / "viewtide.toml"}, root / "viewtide.toml");

  // It looks for the program where the package would install it.
  const std::string unit = root / "usr/lib/systemd/system/viewtide.service";
  output_of({"sed", "-i", fmt::format("s|=/usr/bin/|={}/usr/bin/|", root.string()), unit});
  EXPECT_EQ(output_of({"systemd-analyze", "verify", "--man=no", unit}), "");
}

}  // namespace
}  // namespace viewtide::test
