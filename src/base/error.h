#pragma once

#include <stdexcept>

namespace viewtide {

// Ends a unit of work. The message says what failed, where, and what to do next, and never holds a
// credential.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The command line or the configuration is wrong; running again cannot help.
class UsageError : public Error {
 public:
  using Error::Error;
};

// Another worker holds the view, or has taken it from us.
class HeldElsewhere : public Error {
 public:
  using Error::Error;
};

// Going on would destroy rows, so a person has to confirm it.
class Blocked : public Error {
 public:
  using Error::Error;
};

// This machine is at fault, as with a full disk. Another worker may well succeed.
class LocalFailure : public Error {
 public:
  using Error::Error;
};

// The work was asked to stop, and has stopped between two steps.
class Stopped : public Error {
 public:
  Stopped() : Error("the worker is stopping") {}
};

// Something moved under a refresh. Starting it again is safe and is likely to work.
class ConcurrentChange : public Error {
 public:
  using Error::Error;
};

}  // namespace viewtide
