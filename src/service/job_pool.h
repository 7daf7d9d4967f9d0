#pragma once

#include <array>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "base/time.h"

namespace viewtide::service {

// A fixed number of threads on which any number of jobs take turns. A job has one turn at a time.
// Thread-safe.
class JobPool {
 public:
  // Slow turns may take half of the threads, and together with those in the background all but two, or one of
  // four. So a prompt one soon finds a thread.
  enum class Lane { prompt, background, slow };

  struct Next {
    Duration after;
    Lane lane = Lane::background;
  };

  class Turn {
   public:
    Duration elapsed() const { return watch_.elapsed(); }
    // Whether the turn is in the slow lane, to which it moves if there is room.
    bool enter_slow_lane();
    // Has this thread go on with `work` in the same lane, while the job is free for other turns.
    void continue_with(std::function<void()> work) { sequel_ = std::move(work); }

   private:
    friend JobPool;
    Turn(JobPool& pool, Lane lane) : pool_(pool), lane_(lane) {}

    JobPool& pool_;
    Lane lane_;
    Stopwatch watch_;
    std::function<void()> sequel_;
  };

  // Returns nothing once the job has ended, and does not throw.
  using Work = std::function<std::optional<Next>(Turn&)>;
  struct Job;

  void set_threads(size_t threads);
  // It has no turn until it is woken.
  static std::shared_ptr<Job> make_job(Work work);
  // Gives the job a turn as soon as the lane has room, or another if it is having one. One that is waiting
  // for the slow lane has a long turn ahead of it, and stays there unless it is `hurried`.
  void wake(const std::shared_ptr<Job>& job, Lane lane);
  void hurry(const std::shared_ptr<Job>& job);

 private:
  using Clock = std::chrono::steady_clock;
  using Queue = std::multimap<Clock::time_point, std::shared_ptr<Job>>;

  void keep_working(const std::stop_token& stop);
  void take_turn(std::unique_lock<std::mutex>& lock, Lane lane);
  void bring_forward(const std::shared_ptr<Job>& job, Lane lane);
  void enqueue(const std::shared_ptr<Job>& job, Next next);
  bool has_room(Lane lane) const;
  Queue& queue(Lane lane) { return queues_.at(static_cast<size_t>(lane)); }
  size_t& running(Lane lane) { return running_.at(static_cast<size_t>(lane)); }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  uint64_t changes_ = 0;
  std::array<Queue, 3> queues_;
  std::array<size_t, 3> running_{};
  size_t limit_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace viewtide::service
