#include "chaos/saboteur.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <thread>
#include <utility>

#include "base/text.h"
#include "bson/builder.h"
#include "bson/shell_parser.h"
#include "mongo/catalog.h"
#include "mongo/cursor.h"
#include "mongo/error.h"

namespace viewtide::harness {
namespace {

using bson::doc;
using bson::parse_value;
namespace fs = std::filesystem;

constexpr size_t kMembers = 3;

void run_on(Server& member, bson::Value command) {
  mongo::Client(mongo::Uri(member.direct_uri() + "&appName=harness")).run("admin", command);
}

int warm_takeovers_of(const Service& service) {
  std::set<std::string> warm;
  int count = 0;
  std::istringstream log(service.process->errors_so_far());
  for (std::string line; std::getline(log, line);) {
    std::string time;
    std::string level;
    std::string view;
    std::istringstream(line) >> time >> level >> view;
    if (line.ends_with("ready to take over")) warm.insert(view);
    if (line.ends_with("took the view over")) count += static_cast<int>(warm.erase(view));
  }
  return count;
}

// To a process, a limit on the size of its files is a full disk.
void limit_files(const Process& process, rlim_t bytes) {
  const rlimit limit{bytes, RLIM_INFINITY};
  prlimit(process.id(), RLIMIT_FSIZE, &limit, nullptr);
}

}  // namespace

Saboteur::Saboteur(Cluster& cluster, Bank& bank, const Tenants& tenants, const std::string& toml,
                   uint64_t seed)
    : cluster_(cluster),
      bank_(bank),
      tenants_(tenants),
      is_debug_build_(cluster.client().run("admin", doc("buildInfo", 1))["debug"].is_truthy()),
      random_(seed) {
  for (Worker& worker : workers_) {
    worker.project.configure(toml);
    restart(worker);
  }
}

void Saboteur::strike() {
  struct Fault {
    const char* name;
    void (Saboteur::*cause)();
    double weight;  // those that take seconds are rare
  };
  const auto faults = std::to_array<Fault>({{"killed worker", &Saboteur::kill_worker, 15},
                                            {"stopped worker", &Saboteur::stop_worker, 6},
                                            {"dropped tenant", &Saboteur::drop_tenant, 5},
                                            {"paused worker", &Saboteur::pause_worker, 12},
                                            {"election", &Saboteur::force_election, 4},
                                            {"killed server", &Saboteur::restart_server, 1},
                                            {"frozen secondary", &Saboteur::freeze_secondary, 4},
                                            {"collection put back", &Saboteur::put_collection_back, 4},
                                            {"servers put back", &Saboteur::put_servers_back, 0.5},
                                            {"cut connection", &Saboteur::cut_connections, 20},
                                            {"injected error", &Saboteur::inject_error, 25},
                                            {"wrapped oplog", &Saboteur::wrap_oplog, 1},
                                            {"full disk", &Saboteur::fill_disk, 8},
                                            {"deleted state", &Saboteur::delete_state, 7},
                                            {"damaged state", &Saboteur::damage_state, 7}});
  std::discrete_distribution<size_t> pick(faults.size(), 0, faults.size(), [&](double middle) {
    return faults.at(static_cast<size_t>(middle)).weight;
  });
  const Fault& fault = faults.at(pick(random_));
  (this->*fault.cause)();
  ++tally_[fault.name];
  if (below(2) == 0) change_tenant();
  std::this_thread::sleep_for(Duration(below(300)));  // lets it take effect, or meet the next one
}

void Saboteur::heal() {
  thaw_servers();
  for (size_t i = 0; i < kMembers; ++i) {
    eventually([&] {
      run_on(cluster_.member(i), parse_value("{ configureFailPoint: 'failCommand', mode: 'off' }"));
    });
  }
  for (Worker& worker : workers_) {
    if (!worker.service.process->running()) {
      throw Error("a worker has ended by itself with status " +
                  std::to_string(worker.service.process->wait().status));
    }
    limit_files(*worker.service.process, RLIM_INFINITY);
    worker.service.process->signal(SIGCONT);
  }
}

std::string Saboteur::logs() const {
  constexpr size_t kTail = 6000;
  std::string logs;
  for (const Worker& worker : workers_) {
    const std::string log = worker.service.process->errors_so_far();
    logs += "\nA worker's log ends:\n" + log.substr(log.size() - std::min(log.size(), kTail));
  }
  return logs;
}

void Saboteur::restart(Worker& worker) {
  if (worker.service.process) earlier_takeovers_ += warm_takeovers_of(worker.service);
  worker.service.process.reset();
  worker.service = worker.project.serve();
}

void Saboteur::kill_worker() { restart(any_worker()); }

void Saboteur::stop_worker() {
  Worker& worker = any_worker();
  worker.service.process->signal(SIGCONT);
  worker.service.stop();
  restart(worker);
}

// One that has been dropped comes back by this.
void Saboteur::change_tenant() {
  eventually([&, tenant = below(kTenants), amount = 1 + below(100)] { tenants_.change(tenant, amount); });
}

void Saboteur::drop_tenant() {
  eventually([&, tenant = below(kTenants)] { tenants_.drop(tenant); });
}

int Saboteur::warm_takeovers() const {
  return earlier_takeovers_ + warm_takeovers_of(workers_[0].service) + warm_takeovers_of(workers_[1].service);
}

void Saboteur::pause_worker() { any_worker().service.process->signal(SIGSTOP); }

void Saboteur::force_election() {
  eventually([&] {
    cluster_.client().run("admin", parse_value("{ replSetStepDown: 2, secondaryCatchUpPeriodSecs: 1 }"));
  });
}

void Saboteur::restart_server() { cluster_.member(below(kMembers)).restart(); }

void Saboteur::thaw_servers() {
  for (size_t i = 0; i < kMembers; ++i) cluster_.member(i).process().signal(SIGCONT);
}

// One at a time, so that a majority is left.
void Saboteur::freeze_secondary() {
  thaw_servers();
  std::string primary;
  eventually([&] { primary = mongo::describe_deployment(cluster_.client()).member; });
  const size_t pick = below(kMembers);
  cluster_.member(cluster_.member(pick).address() == primary ? (pick + 1) % kMembers : pick)
      .process()
      .signal(SIGSTOP);
}

// It goes back to what it was at the last such fault, under the UUID that it has always had.
void Saboteur::put_collection_back() {
  const Database database(cluster_.client(), "bank");
  const std::string name = below(2) == 0 ? "accounts" : "branches";
  bank_.hold_writes();
  Dump now;
  // A write that was cut off may yet commit, so only a snapshot is sure to add up.
  eventually([&] {
    now = database.dump(name);
    now.documents = bson::array_of(
        database.aggregate(name, bson::array(), parse_value("{ readConcern: { level: 'snapshot' } }")));
  });
  eventually([&] { database.restore(dumps_.try_emplace(name, now).first->second); });
  dumps_[name] = now;
  bank_.release_writes();
}

// Every other time, it only takes the copy.
void Saboteur::put_servers_back() {
  thaw_servers();
  if (std::exchange(has_backup_, !has_backup_)) ++restores_;
  cluster_.while_stopped(has_backup_ ? &Server::back_up : &Server::put_back);
}

void Saboteur::cut_connections() { fail_commands("closeConnection: true"); }

int Saboteur::any_code() {
  // Passing troubles, expired reads, lost history, the server's own disk, a time-out, and a document's
  // faults.
  constexpr auto kUsual = std::to_array({91, 112, 189, 251, 11600, 43, 239, 286, 14031, 8, 50, 2, 241, 8000});
  // A debug build aborts on a code that has to come with details.
  const int kind = is_debug_build_ ? 0 : below(4);
  if (kind == 0) return kUsual.at(below(kUsual.size()));
  // The server has names for the codes up to about 500, and for a few of five digits. The rest only say where
  // in its source they are raised.
  const int code = 1 + below(kind == 1 ? 50'000 : 500);
  // These say that a transaction is too large. It is then rightly split, and a reader may see half of a
  // refresh.
  return one_of(code, std::array{257, 290, 388}) ? kUsual.front() : code;
}

void Saboteur::inject_error() {
  const int code = any_code();
  fail_commands(below(4) == 0 ? "writeConcernError: { code: 64, errmsg: 'injected' }"
                              : fmt::format("errorCode: {}", code));
}

void Saboteur::fail_commands(std::string_view how) {
  constexpr auto kCommands =
      std::to_array({"aggregate", "aggregate", "getMore", "find", "findAndModify", "insert", "update",
                     "delete", "commitTransaction", "listCollections"});
  const bson::Owned command =
      parse_value(fmt::format("{{ configureFailPoint: 'failCommand', mode: {{ times: {} }}, data: {{ "
                              "appName: 'viewtide', failCommands: ['{}'], {} }} }}",
                              1 + below(3), kCommands.at(below(kCommands.size())), how));
  eventually([&] { cluster_.client().run("admin", command); });
}

// With both workers paused, so that their checkpoints fall off its end.
void Saboteur::wrap_oplog() {
  for (const Worker& worker : workers_) worker.service.process->signal(SIGSTOP);
  thaw_servers();
  const auto end_of_oplog = [&](int direction) {
    return mongo::find_one(cluster_.client(), {"local", "oplog.rs"}, doc(),
                           doc("sort", doc("$natural", direction)))["ts"]
        .as_timestamp();
  };
  const bson::Owned filler =
      doc({{"insert", "filler"}, {"documents", bson::array({doc("text", std::string(500'000, 'x'))})}});
  eventually([&] {
    // An open transaction would hold the oplog back.
    cluster_.client().run("admin", parse_value("{ killAllSessions: [] }"));
    poll_until("the oplog has wrapped", [&, last = end_of_oplog(-1)] {
      // A member that fell off the oplog would never come back.
      cluster_.client().run("elsewhere",
                            bson::with(filler, "writeConcern", parse_value("{ w: 3, wtimeout: 30000 }")));
      cluster_.client().run("admin", doc("fsync", 1));
      return end_of_oplog(1) > last;
    });
  });
}

void Saboteur::fill_disk() { limit_files(*any_worker().service.process, below(2000)); }

void Saboteur::delete_state() {
  std::error_code still_being_written;
  fs::remove_all(any_worker().project.state_path(), still_being_written);
}

// One file is removed, cut short or scribbled on. Half the time its worker then has to open it anew.
void Saboteur::damage_state() {
  Worker& worker = any_worker();
  std::error_code changing;
  std::vector<fs::path> files;
  for (fs::recursive_directory_iterator entry(worker.project.state_path(), changing);
       !changing && entry != end(entry); entry.increment(changing)) {
    if (entry->is_regular_file(changing)) files.push_back(entry->path());
  }
  if (files.empty()) return;
  std::ranges::sort(files);
  const fs::path& file = files.at(below(static_cast<int>(files.size())));
  const auto place = static_cast<uintmax_t>(below(100)) *
                     std::min<uintmax_t>(fs::file_size(file, changing), INT32_MAX) / 100;
  const int how = below(3);
  if (how == 0) fs::remove(file, changing);
  if (how == 1) fs::resize_file(file, place, changing);
  if (how == 2) std::fstream(file).seekp(static_cast<std::streamoff>(place)) << "scribble";
  if (below(2) == 0) restart(worker);
}

}  // namespace viewtide::harness
