#include "config/watermark_reader.h"

#include <fmt/core.h>

#include "config/view_reader.h"

namespace viewtide::config {
namespace {

Setting required(const Setting& table, std::string_view key) {
  Setting setting = table[key];
  if (!setting) table.fail(fmt::format("`{}` needs `{}`", table.name(), key));
  return setting;
}

Lookback read_lookback(const Setting& setting) {
  if (!setting.is_number()) return setting.duration();
  if (!(setting.number() >= 0 && setting.number() < 1e15)) {
    setting.fail("`lookback` cannot be negative, or above 1e15");
  }
  return setting.number();
}

std::optional<Duration> read_sweep(const Setting& setting) {
  if (setting.is_text() && setting.text() == "never") return std::nullopt;
  return setting.is_text() && setting.text() == "always" ? Duration::zero() : setting.duration();
}

Watermark read_watermark(const Setting& table, const mongo::Namespace& source) {
  Watermark watermark{.field = read_field(required(table, "watermark"))};
  if (const Setting lookback = table["lookback"]) watermark.lookback = read_lookback(lookback);
  if (const Setting sweep = table["sweep"]) watermark.sweep = read_sweep(sweep);
  if (const Setting tombstones = table["tombstones"]) {
    tombstones.allow_only({"collection", "id", "watermark"});
    watermark.tombstones = {.collection = read_namespace(required(tombstones, "collection"), source.database),
                            .id = read_field(required(tombstones, "id")),
                            .watermark = read_field(required(tombstones, "watermark"))};
  }
  return watermark;
}

}  // namespace

void read_sources(const Setting& sources, std::vector<View>& views) {
  for (const Setting& table : sources.entries()) {
    table.allow_only({"watermark", "lookback", "sweep", "tombstones"});
    bool used = false;
    for (View& view : views) {
      for (const mongo::Namespace& name : view.reads) {
        if (table.name() != name.collection && table.name() != name.full_name()) continue;
        if (name == view.source ? view.watermark.has_value() : view.joined_watermarks.contains(name)) {
          table.fail(fmt::format("{} already has a [sources] table", name.full_name()));
        }
        (name == view.source ? view.watermark.emplace() : view.joined_watermarks[name]) =
            read_watermark(table, name);
        used = true;
      }
    }
    if (!used) {
      table.fail(
          fmt::format("no view has `{}` as its source or joins it; correct the name, or remove this table",
                      table.name()));
    }
  }
}

}  // namespace viewtide::config
