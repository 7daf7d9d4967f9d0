#pragma once

#include <set>
#include <string>
#include <vector>

#include "bson/builder.h"

// Sets of dotted paths, such as "stats.orders". A path stands for all that is below it.
namespace viewtide::plan {

using Paths = std::set<std::string, std::less<>>;

// The path of the document itself.
inline const std::string kWhole;

// Whether `path` is one of them, or below one.
bool covers(const Paths& paths, std::string_view path);
// Whether one of them is below `path`.
bool has_below(const Paths& paths, std::string_view path);
inline bool overlaps(const Paths& paths, std::string_view path) {
  return covers(paths, path) || has_below(paths, path);
}
// The same for a path that an update names, in which a number may be a position or a field's name.
bool is_touched(const Paths& paths, std::string_view updated);
// Those of `some` that overlap one of `others`.
std::vector<std::string> overlapping(const Paths& some, const Paths& others);

// What is left of those below `path`, once that is taken off their front. kWhole if they cover `path`.
Paths relative_to(const Paths& paths, std::string_view path);
// Takes out `path` and those below it.
void erase_within(Paths& paths, std::string_view path);
// The same set, without the paths that another covers.
Paths outermost(const Paths& paths);
Paths top_levels_of(const Paths& paths);

// "a.b" for "a" and "b". Either may be kWhole.
std::string joined_path(std::string_view first, std::string_view second);

struct Assignment {
  std::string path;
  bson::Owned value;
};

// The body of a $set or a $project as the server reads it, in which { a: { b: 1 } } means { 'a.b': 1 }.
std::vector<Assignment> flatten(bson::Value fields);
// The other way, for paths that do not overlap. A missing value is left out.
bson::Owned nest(const std::vector<Assignment>& assignments);

// "`a`, `b` and `c`", cut short if they are many.
std::string quoted_list(const std::vector<std::string>& names);

}  // namespace viewtide::plan
