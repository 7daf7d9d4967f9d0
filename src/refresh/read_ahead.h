#pragma once

#include <atomic>
#include <deque>
#include <future>
#include <optional>

#include "refresh/source_reader.h"

namespace viewtide::refresh {

// The pages of a scan, read in another thread, so that the server goes on while a page is applied or the
// store is committed. The reader, its client and its read point must be left alone until this object is gone.
class ReadAhead {
 public:
  // Starts at the _id `from`, or at the first if it is missing.
  ReadAhead(SourceReader& reader, const bson::Owned& from);
  ~ReadAhead() { stopping_ = true; }
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;

  // Until it has given a page that `is_last`.
  SourceReader::Page next();

  // Reading ends with the collection, at a document that breaks the pipeline, and when the point has moved.
  static bool is_last(const SourceReader::Page& page) {
    return !page.next.present() || page.evaluation.error || page.point_moved;
  }

 private:
  using Start = std::optional<bson::Owned>;  // nothing once reading has ended

  void queue_page();

  SourceReader& reader_;
  std::atomic<bool> stopping_ = false;
  std::future<Start> start_;  // of the page after those that are queued
  std::deque<std::future<SourceReader::Page>> pages_;
};

}  // namespace viewtide::refresh
