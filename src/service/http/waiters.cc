#include "service/http/waiters.h"

#include <algorithm>
#include <deque>
#include <set>

#include "admin/wait.h"
#include "mongo/catalog.h"

namespace viewtide::service {
namespace {

constexpr size_t kPollingThreads = 4;

}  // namespace

// One wait for a view, after one for each view that it reads.
class Waiters::Round {
 public:
  Round(std::shared_ptr<const config::Config> config, const std::string& view) : config_(std::move(config)) {
    add(view);
  }

  config::Connections& connections() { return connections_; }
  const config::Config* config() const { return config_.get(); }
  const config::View& view() const { return *views_.back(); }
  Duration elapsed() const { return watch_.elapsed(); }
  const std::string& waiting_for() const { return views_.at(done_)->name; }

  std::optional<control::Record> poll() {
    for (;; ++done_, wait_.reset()) {
      if (!wait_) wait_.emplace(connections_, *config_, *views_.at(done_));
      auto record = wait_->poll();
      if (!record || done_ + 1 == views_.size()) return record;
    }
  }

 private:
  void add(const std::string& name) {
    const auto view = std::ranges::find(config_->views, name, &config::View::name);
    // An upstream view that this worker was not asked to keep shows in its reader's `as_of`.
    if (view == config_->views.end() || std::ranges::count(views_, &*view) > 0) return;
    for (const std::string& upstream : view->upstream_views) add(upstream);
    views_.push_back(&*view);
  }

  std::shared_ptr<const config::Config> config_;
  config::Connections connections_{*config_, mongo::Calls::brief};
  std::vector<const config::View*> views_;
  size_t done_ = 0;
  std::optional<admin::ViewWait> wait_;
  Stopwatch watch_;
};

// Those that wait for one view. Each has a ticket, and a round serves all tickets from before it began.
class Waiters::Line {
 public:
  using Ticket = uint64_t;

  Line(Waiters& waiters, std::string view) : waiters_(waiters), view_(std::move(view)) {}

  // These three need the mutex.
  Ticket join() { return *waiting_.insert(++issued_).first; }
  bool is_covered(Ticket ticket) const { return ticket <= covered_; }
  Answer leave(Ticket ticket) {
    waiting_.erase(ticket);
    if (is_covered(ticket)) return {Answer::Kind::covered, record_};
    return {.held_up_by = held_up_by_, .error = error_};
  }

  std::optional<JobPool::Next> take_turn() {
    std::unique_lock lock(waiters_.mutex_);
    const auto first = waiting_.upper_bound(covered_);
    if (first == waiting_.end()) {
      waiters_.lines_.erase(view_);
      return std::nullopt;
    }
    if (*first > served_) round_.reset();
    const Ticket issued = issued_;
    const auto lines = std::ssize(waiters_.lines_);
    lock.unlock();

    std::string error;
    try {
      poll(issued);
    } catch (const std::exception& failure) {
      error = failure.what();
      if (round_) round_->connections().reconnect();
    }
    if (round_) round_->connections().release();

    lock.lock();
    error_ = std::move(error);
    held_up_by_ = round_ ? round_->waiting_for() : view_;
    return {{covered_ >= served_ && error_.empty() ? Duration::zero() : pause(lines), JobPool::Lane::prompt}};
  }

 private:
  void poll(Ticket issued) {
    if (const auto config = waiters_.statuses_.config(); !round_ || round_->config() != config.get()) {
      round_.reset();
      if (std::ranges::count(config->views, view_, &config::View::name) == 0) throw Error("the view is gone");
      round_.emplace(config, view_);
      served_ = issued;
    }
    note_arrivals(issued);
    if (const auto record = round_->poll()) return serve(served_, *record);

    // On a source that is never quiet, a ticket must not wait for a round that began long after it came.
    const auto record =
        control::read_record(round_->connections().target(), control::RecordId::of(round_->view()));
    Ticket earlier = 0;
    for (; record && !arrivals_.empty() && record->as_of > arrivals_.front().second; arrivals_.pop_front()) {
      earlier = arrivals_.front().first;
    }
    if (earlier > 0) serve(earlier, record.value());
  }

  void note_arrivals(Ticket issued) {
    constexpr size_t kMostArrivals = 1000;
    if (!arrivals_.empty() && arrivals_.back().first == issued) return;
    arrivals_.emplace_back(issued, mongo::describe_deployment(round_.value().connections().source()).now);
    if (arrivals_.size() > kMostArrivals) arrivals_.pop_front();
  }

  void serve(Ticket through, const control::Record& record) {
    const std::lock_guard lock(waiters_.mutex_);
    covered_ = std::max(covered_, through);
    record_ = record;
    waiters_.changed_.notify_all();
  }

  // It grows with the wait and with the number of lines, so that the load on the server does not.
  Duration pause(int64_t lines) const {
    constexpr Duration kShortest{5};
    constexpr Duration kLongest{250};
    return std::max(kShortest * lines, round_ ? std::min(round_->elapsed() / 8, kLongest) : kLongest);
  }

  Waiters& waiters_;
  std::string view_;

  // Under the mutex.
  std::set<Ticket> waiting_;
  Ticket issued_ = 0;
  Ticket covered_ = 0;
  std::optional<control::Record> record_;
  std::string held_up_by_ = view_;
  std::string error_;

  // For its turns alone.
  std::optional<Round> round_;
  Ticket served_ = 0;                             // by that round
  std::deque<std::pair<Ticket, Date>> arrivals_;  // when tickets had come, by the source's clock
};

Waiters::Answer Waiters::wait(const std::string& view, Duration timeout) {
  std::unique_lock lock(mutex_);
  if (is_closed_ || waiting_ == kMost) return {Answer::Kind::turned_away};

  std::shared_ptr<Line>& known = lines_[view];
  if (!known) {
    known = std::make_shared<Line>(*this, view);
    pool_.set_threads(kPollingThreads);
    pool_.wake(JobPool::make_job([line = known](JobPool::Turn& /*turn*/) { return line->take_turn(); }),
               JobPool::Lane::prompt);
  }
  const std::shared_ptr<Line> line = known;
  const Line::Ticket ticket = line->join();
  ++waiting_;
  changed_.wait_for(lock, timeout, [&] { return is_closed_ || line->is_covered(ticket); });
  --waiting_;
  const Answer answer = line->leave(ticket);
  return is_closed_ && !answer.record ? Answer{Answer::Kind::turned_away} : answer;
}

void Waiters::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  changed_.notify_all();
}

}  // namespace viewtide::service
