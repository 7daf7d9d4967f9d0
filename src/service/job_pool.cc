#include "service/job_pool.h"

#include <algorithm>
#include <utility>

namespace viewtide::service {

struct JobPool::Job {
  Work work;
  bool is_running = false;
  bool has_ended = false;
  std::optional<Queue::iterator> place;  // in its lane's queue
  Lane lane = Lane::background;
  std::optional<Lane> woken;  // during its turn
  bool is_hurried = false;
};

void JobPool::set_threads(size_t threads) {
  const std::lock_guard lock(mutex_);
  limit_ = threads;
  while (threads_.size() < threads) {
    threads_.emplace_back([this](const std::stop_token& stop) { keep_working(stop); });
  }
}

std::shared_ptr<JobPool::Job> JobPool::make_job(Work work) { return std::make_shared<Job>(std::move(work)); }

void JobPool::wake(const std::shared_ptr<Job>& job, Lane lane) {
  const std::lock_guard lock(mutex_);
  if (!job->place || job->lane != Lane::slow) bring_forward(job, lane);
}

void JobPool::hurry(const std::shared_ptr<Job>& job) {
  const std::lock_guard lock(mutex_);
  job->is_hurried = job->is_running;
  bring_forward(job, Lane::prompt);
}

void JobPool::bring_forward(const std::shared_ptr<Job>& job, Lane lane) {
  if (job->has_ended) return;
  if (job->is_running) {
    job->woken = std::min(job->woken.value_or(lane), lane);
    return;
  }
  if (job->place) {
    if ((*job->place)->first <= Clock::now() && job->lane <= lane) return;
    queue(job->lane).erase(*job->place);
  }
  enqueue(job, {Duration::zero(), lane});
}

void JobPool::enqueue(const std::shared_ptr<Job>& job, Next next) {
  constexpr Duration kLongestWait = std::chrono::hours(24);  // the clock cannot hold just any time
  job->lane = next.lane;
  job->place =
      queue(next.lane).emplace(Clock::now() + std::clamp(next.after, Duration::zero(), kLongestWait), job);
  ++changes_;
  changed_.notify_one();
}

bool JobPool::has_room(Lane lane) const {
  constexpr size_t kKeptForPrompt = 2;
  const size_t most_unhurried = std::max(limit_ - kKeptForPrompt, limit_ / 2 + 1);
  const auto [prompt, background, slow] = running_;
  return prompt + background + slow < limit_ &&
         (lane == Lane::prompt || background + slow < most_unhurried) &&
         (lane != Lane::slow || slow < limit_ / 2);
}

bool JobPool::Turn::enter_slow_lane() {
  const std::lock_guard lock(pool_.mutex_);
  if (lane_ == Lane::slow) return true;
  if (pool_.running(Lane::slow) >= pool_.limit_ / 2) return false;
  --pool_.running(std::exchange(lane_, Lane::slow));
  ++pool_.running(lane_);
  return true;
}

// The slow lane comes before the background, which would otherwise keep it empty during a start.
void JobPool::keep_working(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    const Clock::time_point now = Clock::now();
    Clock::time_point earliest = now + std::chrono::hours(1);
    for (const Lane lane : {Lane::prompt, Lane::slow, Lane::background}) {
      if (queue(lane).empty() || !has_room(lane)) continue;
      earliest = std::min(earliest, queue(lane).begin()->first);
      if (earliest > now) continue;
      take_turn(lock, lane);
      break;
    }
    changed_.wait_until(lock, stop, earliest, [&, seen = changes_] { return changes_ != seen; });
  }
}

void JobPool::take_turn(std::unique_lock<std::mutex>& lock, Lane lane) {
  const std::shared_ptr<Job> job = std::move(queue(lane).extract(queue(lane).begin()).mapped());
  job->place.reset();
  job->is_running = true;
  ++running(lane);
  // Another thread has to watch for what is due next.
  ++changes_;
  changed_.notify_one();

  Turn turn(*this, lane);
  lock.unlock();
  const std::optional<Next> next = job->work(turn);
  lock.lock();

  job->is_running = false;
  job->has_ended = !next;
  const auto woken = std::exchange(job->woken, std::nullopt);
  const bool is_hurried = std::exchange(job->is_hurried, false);
  if (next) enqueue(job, *next);
  if (next && woken && (next->lane != Lane::slow || is_hurried)) bring_forward(job, *woken);
  if (turn.sequel_) {
    lock.unlock();
    std::exchange(turn.sequel_, nullptr)();
    lock.lock();
  }
  --running(turn.lane_);
}

}  // namespace viewtide::service
