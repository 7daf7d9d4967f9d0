#pragma once

#include <optional>
#include <vector>

#include "bson/builder.h"
#include "bson/shell/handle.h"

// The constructors of Python and PyMongo. Each throws SyntaxError at the callee.
namespace viewtide::bson {

struct CallArguments {
  std::vector<Owned> positional;
  Owned keywords = doc();
};

// datetime, dict, SON and re.compile. Nothing for any other callee.
std::optional<Owned> construct_in_python(const Handle& callee, const CallArguments& arguments);
Duration make_timedelta(const Handle& callee, const CallArguments& arguments);

}  // namespace viewtide::bson
