#pragma once

#include <functional>

#include "config/config.h"
#include "service/log_format.h"

namespace viewtide::service {

// Keeps the named views, or all, on their schedules. SIGHUP calls `load` again, and keeps the old
// configuration if that throws or the server rejects an edit. SIGTERM and SIGINT end the process with status
// 0 within five seconds, with its leases given up. It must be called before any other thread is started, and
// returns only by throwing, if it cannot start.
[[noreturn]] void serve(const std::function<config::Config()>& load, const std::vector<std::string>& views,
                        LogFormat format);

}  // namespace viewtide::service
