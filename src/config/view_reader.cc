#include "config/view_reader.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "bson/builder.h"
#include "bson/print.h"
#include "bson/shell_parser.h"
#include "config/pipeline_ends.h"

namespace viewtide::config {
namespace {

using namespace std::string_view_literals;

constexpr size_t kLongestViewName = 120;
constexpr size_t kLargestBatch = 1'000'000;

constexpr auto kKeysOfOneView =
    std::to_array<std::string_view>({"pipeline", "pipeline_file", "target", "owns_rows"});
constexpr auto kKeysWithDefaults = std::to_array<std::string_view>(
    {"source", "databases", "key", "strategy", "indexes", "max_lag", "max_delete", "on_error", "batch_size",
     "max_documents_per_second", "time_field", "freeze_after", "refresh", "reconcile", "when_absent",
     "feed"});

void check_keys(const Setting& table) {
  for (const Setting& entry : table.entries()) {
    if (entry.name() == "include" || one_of(entry.name(), kCommonKeys)) {
      entry.fail(fmt::format("`{}` belongs at the top of the file, before any table", entry.name()));
    }
    if (one_of(entry.name(), {"watermark", "lookback", "sweep", "tombstones"})) {
      entry.fail(fmt::format("`{}` belongs in a [sources.COLLECTION] table", entry.name()));
    }
  }
  std::vector<std::string_view> keys(kKeysOfOneView.begin(), kKeysOfOneView.end());
  keys.insert(keys.end(), kKeysWithDefaults.begin(), kKeysWithDefaults.end());
  table.allow_only(keys);
}

std::vector<std::string> read_databases(const Setting& setting) {
  std::vector<std::string> patterns;
  for (const Setting& pattern : setting.list()) {
    patterns.push_back(pattern.text());
    if (pattern.text().empty() || pattern.text().find_first_of("/\\. \"$^\0"sv) != std::string::npos) {
      pattern.fail(R"(`databases` takes names in which * stands for any text, like "tenant_*")");
    }
  }
  return patterns;
}

// Otherwise all tenants would read or write one collection.
void check_stays_in_tenant(const Setting& table, const View& view) {
  for (const mongo::Namespace& name : {view.source, view.target}) {
    if (name.database == view.any_tenant()) continue;
    table.fail(
        fmt::format("with `databases`, the source and the target are in each tenant's own database; "
                    "take `{}` out of the view and its pipeline",
                    name.database));
  }
}

void check_namespace(const Setting& where, const mongo::Namespace& name) {
  if (name.database.empty()) where.fail("no database is named; set `database` at the top of the file");
  if (name.database.find_first_of("/\\. \"$\0"sv) != std::string::npos) {
    where.fail(fmt::format("`{}` is not a valid name for a database", name.database));
  }
  if (name.collection.empty() || name.collection.find_first_of("$\0"sv) != std::string::npos) {
    where.fail(fmt::format("`{}` is not a valid name for a collection", name.collection));
  }
}

bool is_field_path(const std::string& text) {
  const std::string path = "." + text + ".";
  return path.find("..") == std::string::npos && path.find(".$") == std::string::npos &&
         path.find('\0') == std::string::npos;
}

template <typename Parse>
auto parse_inline(const Setting& setting, Parse parse) {
  try {
    return parse(setting.text());
  } catch (const bson::SyntaxError& error) {
    setting.fail_within(error.offset(), error.what());
  }
}

bson::PastedPipeline parse_file(const Setting& setting) {
  const TextFile file =
      setting.read_file(std::filesystem::path(setting.file().path()).parent_path() / setting.text());
  const std::string ending = std::filesystem::path(setting.text()).extension();
  std::optional<bson::Language> language;
  if (ending == ".py") language = bson::Language::python;
  if (one_of(ending, {".js", ".mjs", ".cjs", ".ts"})) language = bson::Language::javascript;
  try {
    return bson::parse_pipeline(file.text(), language);
  } catch (const bson::SyntaxError& error) {
    file.fail_at(error.offset(), error.what());
  }
}

mongo::Namespace read_source(const Setting& table, const bson::PastedPipeline& pasted,
                             const std::string& database) {
  mongo::Namespace source{pasted.database.empty() ? database : pasted.database, pasted.collection};
  if (const Setting setting = table["source"]) {
    source = read_namespace(setting, source.database);
    if ((!pasted.collection.empty() && pasted.collection != source.collection) ||
        (!pasted.database.empty() && pasted.database != source.database)) {
      setting.fail(
          "the pasted pipeline names another collection or database; make the two agree, or remove `source`");
    }
  }
  if (pasted.stages.first().first_name() == "$documents") return {source.database, ""};
  if (source.collection.empty()) {
    table.fail(
        "this view needs a `source`: the collection that its pipeline reads. For a Mongoose model, that is "
        "its `collection.name`");
  }
  check_namespace(table, source);
  return source;
}

mongo::Namespace read_target(const Setting& table, const Closing& closing, const View& view,
                             const std::string& usual_database) {
  const std::string& database = usual_database.empty() ? view.source.database : usual_database;
  mongo::Namespace target = closing.target.value_or(mongo::Namespace{database, view.name});
  if (const Setting setting = table["target"]) {
    target = read_namespace(setting, target.database);
    if (closing.target && target != closing.target) {
      setting.fail(fmt::format("the pipeline's last stage writes to {}; make the two agree, or remove one",
                               closing.target->full_name()));
    }
  }
  check_namespace(table, target);
  if (target.collection.starts_with("_viewtide.") || target.collection.starts_with("system.") ||
      one_of(target.database, {"admin", "config", "local"})) {
    table.fail(fmt::format("{} is reserved; choose another `target`", target.full_name()));
  }
  return target;
}

std::vector<std::string> read_key(const Setting& table, const Closing& closing) {
  const Setting setting = table["key"];
  std::vector<std::string> key = closing.key;
  if (setting) {
    key.clear();
    for (const Setting& field : setting.list()) key.push_back(field.text());
    if (key.empty()) setting.fail("`key` must name at least one field");
    if (!closing.key.empty() && !std::ranges::is_permutation(key, closing.key)) {
      setting.fail("the closing $merge has another `on`; make the two agree, or remove one");
    }
  }
  for (const std::string& field : key) {
    if (!is_field_path(field) || std::ranges::count(key, field) > 1) {
      (setting ? setting : table)
          .fail(fmt::format("`{}` cannot be part of the key: name each field once, without $", field));
    }
  }
  return key.empty() ? std::vector<std::string>{"_id"} : key;
}

bson::Owned read_index(const Setting& setting) {
  bson::Owned index = parse_inline(setting, bson::parse_value);
  if (!index["key"].is(bson::Type::document) || index["key"].empty()) {
    setting.fail("write an index as createIndexes takes it, like \"{ key: { total: -1 } }\"");
  }
  if (index["expireAfterSeconds"].present()) {
    setting.fail("a TTL index would delete rows that belong in the view; put it on the source instead");
  }
  return index;
}

DeleteLimit read_delete_limit(const Setting& setting) {
  const std::string text = setting.is_text() ? setting.text() : "";
  double percent = 0;
  if (!text.ends_with('%') || !absl::SimpleAtod(text.substr(0, text.size() - 1), &percent) ||
      !(percent >= 0 && percent <= 100)) {
    setting.fail(R"(`max_delete` must be a share of the target, from "0%" to "100%")");
  }
  return {.share = percent / 100};
}

void read_strategy(const Setting& table, const Config& common, View& view) {
  if (const Setting strategy = table["strategy"]) {
    const size_t chosen = strategy.choice({"auto", "delta", "bucket", "full"});
    if (chosen > 0) view.strategy = static_cast<Strategy>(chosen - 1);
    if (view.strategy == Strategy::bucket && common.target_uri) {
      strategy.fail(
          R"(`bucket` writes with $merge, which cannot reach the cluster of `target_uri`; use "auto")");
    }
  }
  if (const Setting time_field = table["time_field"]) view.time_field = read_field(time_field);
  if (const Setting freeze_after = table["freeze_after"]) {
    if (!view.time_field) {
      freeze_after.fail("`freeze_after` needs a `time_field`: the date that rows are grouped by");
    }
    view.freeze_after = freeze_after.duration();
  }
}

void read_feed(const Setting& setting, View& view) {
  if (!setting || (setting.is_text() && setting.text() == "off")) return;
  view.feed = parse_duration(setting.is_text() ? setting.text() : "");
  if (!view.feed || *view.feed < std::chrono::seconds(1) || *view.feed > std::chrono::days(3650)) {
    setting.fail(R"(`feed` must be how long to keep its entries, from "1s" to "3650d", or "off")");
  }
  if (view.strategy == Strategy::bucket) {
    setting.fail(fmt::format(
        R"(`{}` cannot have a feed: `bucket` writes with $merge, which shows no old row and is no part of a transaction. Use strategy = "auto", or feed = "off")",
        view.name));
  }
}

bson::Owned read_document(const Setting& setting, std::string_view usage) {
  const bool is_braced = setting.is_text() && setting.text().find('{') != std::string::npos;
  bson::Owned document = is_braced ? parse_inline(setting, bson::parse_value) : bson::Owned();
  if (!document.is(bson::Type::document) || document.empty()) setting.fail(usage);
  return document;
}

WhenAbsent read_when_absent(const Setting& setting) {
  if (setting.is_text() && one_of(setting.text(), {"remove", "keep"})) {
    return {.action = static_cast<WhenAbsent::Action>(setting.choice({"remove", "keep"})), .is_stated = true};
  }
  return {
      .action = WhenAbsent::Action::give_values,
      .values = read_document(
          setting, R"(`when_absent` must be "remove", "keep", or values in quotes, like "{ orders: 0 }")"),
      .is_stated = true};
}

// `words` says what else the setting may be.
Timetable read_times(const Setting& setting, std::string_view words, const Config& common) {
  const std::string text = setting.is_text() ? setting.text() : "";
  if (const auto interval = parse_duration(text); interval && *interval > Duration::zero()) return *interval;
  if (text.find_first_of("*@") == std::string::npos && std::ranges::count(text, ' ') < 4) {
    setting.fail(
        fmt::format(R"(`{}` must be {}, an interval such as "10m", or a cron schedule such as "30 3 * * *")",
                    setting.name(), words));
  }
  try {
    return Cron(text, common.timezone);
  } catch (const UsageError& error) {
    setting.fail(fmt::format("in `{}`, {}", setting.name(), error.what()));
  }
}

void read_schedule(const Setting& table, const Config& common, View& view) {
  const auto says = [](const Setting& setting, std::string_view word) {
    return setting.is_text() && setting.text() == word;
  };
  if (const Setting refresh = table["refresh"]; says(refresh, "continuous")) {
    view.refresh = Continuous();
  } else if (refresh) {
    view.refresh =
        says(refresh, "manual") ? Never() : read_times(refresh, R"("continuous", "manual")", common);
  }
  if (const Setting reconcile = table["reconcile"]) {
    view.reconcile = says(reconcile, "never") ? Never() : read_times(reconcile, R"("never")", common);
  }
}

void read_definition(const Setting& table, const Config& common, View& view) {
  const Setting inline_text = table["pipeline"];
  const Setting file = table["pipeline_file"];
  if (static_cast<bool>(inline_text) == static_cast<bool>(file)) {
    table.fail("a view needs exactly one of `pipeline` and `pipeline_file`");
  }
  const bson::PastedPipeline pasted =
      file ? parse_file(file)
           : parse_inline(inline_text, [](std::string_view text) { return bson::parse_pipeline(text); });
  const std::string database = view.is_template() ? view.any_tenant() : common.database;
  view.source = read_source(table, pasted, database);
  Closing closing;
  try {
    closing = split_closing_stage(pasted.stages, view.source.database);
  } catch (const UsageError& error) {
    (file ? file : inline_text).fail(error.what());
  }
  view.pipeline = closing.pipeline;
  view.closing = closing.stage;
  view.has_own_cluster = common.target_uri.has_value();
  view.options = pasted.options;
  view.reads = joined_collections(view.pipeline, view.source.database);
  std::erase(view.reads, view.source);
  if (!view.source.collection.empty()) view.reads.insert(view.reads.begin(), view.source);
  view.target = read_target(table, closing, view, database);
  if (view.is_template()) check_stays_in_tenant(table, view);
  view.key = read_key(table, closing);
}

}  // namespace

mongo::Namespace read_namespace(const Setting& setting, const std::string& default_database) {
  mongo::Namespace name{.database = default_database};
  if (setting.is_table()) {
    setting.allow_only({"db", "collection"});
    if (!setting["collection"]) setting.fail(fmt::format("`{}` needs a `collection`", setting.name()));
    if (setting["db"]) name.database = setting["db"].text();
  }
  name.collection = (setting.is_table() ? setting["collection"] : setting).text();
  check_namespace(setting, name);
  return name;
}

std::string read_field(const Setting& setting) {
  if (!is_field_path(setting.text())) {
    setting.fail(fmt::format("`{}` must be a field's name, without $", setting.name()));
  }
  return setting.text();
}

void check_defaults(const Setting& table) {
  if (!table) return;
  check_keys(table);
  for (const std::string_view key : kKeysOfOneView) {
    if (table[key]) {
      table[key].fail(fmt::format("`{}` differs from view to view; move it to a [views.NAME] table", key));
    }
  }
}

View read_view(const Setting& table, const Config& common) {
  check_keys(table);
  View view{.name = table.name(),
            .record_name = table.name(),
            .databases = read_databases(table["databases"]),
            .defined_at = table.place()};
  if (view.name.empty() || view.name.size() > kLongestViewName ||
      std::ranges::any_of(view.name, absl::ascii_iscntrl)) {
    table.fail("a view's name must have 1 to 120 bytes, and no control characters");
  }
  read_definition(table, common, view);
  read_strategy(table, common, view);
  read_schedule(table, common, view);
  read_feed(table["feed"], view);
  if (const Setting when_absent = table["when_absent"]) view.when_absent = read_when_absent(when_absent);
  if (const Setting owns_rows = table["owns_rows"]) {
    view.owns_rows =
        read_document(owns_rows, R"(`owns_rows` must be a query in quotes, like "{ period: 'day' }")");
  }
  if (const Setting on_error = table["on_error"]) {
    view.on_error = static_cast<OnError>(on_error.choice({"halt", "quarantine"}));
  }
  for (const Setting& index : table["indexes"].list()) view.indexes.push_back(read_index(index));
  if (const Setting max_lag = table["max_lag"]) view.max_lag = max_lag.duration();
  if (const Setting max_delete = table["max_delete"]) view.max_delete = read_delete_limit(max_delete);
  if (const Setting size = table["batch_size"]) {
    view.batch_size = size.positive_integer();
    if (view.batch_size > kLargestBatch) size.fail("`batch_size` can be at most 1000000");
  }
  if (const Setting rate = table["max_documents_per_second"]) {
    view.max_documents_per_second = rate.positive_integer();
  }
  return view;
}

}  // namespace viewtide::config
