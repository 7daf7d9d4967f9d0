#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <future>
#include <mutex>
#include <optional>

#include "evaluate/source_reader.h"

namespace viewtide::evaluate {

// The pages of a scan, read in other threads, so that the server goes on while a page is applied or the store
// is committed. The readers, their clients and their points must be left alone until this object is gone.
class ReadAhead {
 public:
  // Starts at the _id `from`, or at the first if it is missing. A cursor keeps only one of the server's cores
  // busy, so `second`, unless it is null, takes every other page. Its point is a copy of the first's.
  ReadAhead(const bson::Owned& from, SourceReader& first, SourceReader* second);
  ~ReadAhead() { stopping_ = true; }
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;

  // Nothing after the last page, and after one that has met trouble: a document that breaks the pipeline, too
  // many bytes, or a point that has moved.
  std::optional<SourceReader::Page> next();

 private:
  using Start = std::optional<bson::Owned>;  // nothing if there is no such page
  struct Lane {
    SourceReader* reader = nullptr;
    std::mutex busy;
  };
  struct Reading {
    std::optional<SourceReader::Page> page;
    bool last = true;
  };

  void queue_page();
  Reading read(Lane& lane, std::future<Start> start, std::promise<Start> end);

  std::array<Lane, 2> lanes_;
  size_t queued_ = 0;
  bool ended_ = false;
  std::atomic<bool> stopping_ = false;
  std::future<Start> start_;  // of the page after those that are queued
  std::deque<std::future<Reading>> readings_;
};

}  // namespace viewtide::evaluate
