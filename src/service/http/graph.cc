#include "service/http/graph.h"

#include <algorithm>
#include <map>

#include "base/text.h"

namespace viewtide::service {
namespace {

constexpr int64_t kWidth = 220;
constexpr int64_t kHeight = 32;
constexpr int64_t kColumn = kWidth + 90;
constexpr int64_t kRow = kHeight + 12;
constexpr size_t kLongestLabel = 26;

struct Place {
  int64_t column = 0;
  int64_t row = 0;
};

Html box(Place place, const std::string& label, std::string_view kind) {
  return Html::of(
      R"svg(<g class="node {}" transform="translate({} {})"><title>{}</title><rect width="{}" height="{}" rx="6"/><text x="12" y="21">{}</text></g>)svg",
      kind, place.column * kColumn + 1, place.row * kRow + 1, label, kWidth, kHeight,
      shortened(label, kLongestLabel));
}

Html edge(Place from, Place to) {
  const int64_t start = from.column * kColumn + kWidth + 1;
  const int64_t end = to.column * kColumn;
  return Html::of(R"(<path d="M{0} {1} C{2} {1} {2} {3} {4} {3}"/>)", start, from.row * kRow + kHeight / 2,
                  end - (kColumn - kWidth) / 2, to.row * kRow + kHeight / 2, end);
}

}  // namespace

// A view comes after all that it reads, so one pass places everything.
Html draw_graph(const config::Config& config, const std::vector<ViewStatus>& cards) {
  std::map<mongo::Namespace, Place> places;
  std::map<int64_t, int64_t> rows_taken;
  int64_t height = 0;
  const auto next_in = [&](int64_t column) {
    height = std::max(height, ++rows_taken[column]);
    return Place{column, rows_taken[column] - 1};
  };
  Html edges;
  Html boxes;
  for (const config::View& view : config.views) {
    int64_t column = 1;
    for (const mongo::Namespace& input : view.reads) {
      if (!places.contains(input)) boxes += box(places[input] = next_in(0), input.full_name(), "source");
      column = std::max(column, places[input].column + 1);
    }
    const Place place = next_in(column);
    const auto card = std::ranges::find(cards, view.name, &ViewStatus::view);
    boxes += box(place, view.name, card == cards.end() ? "new" : card->status.state);
    for (const mongo::Namespace& input : view.reads) edges += edge(places[input], place);
    // A collection that a view only writes back into is still drawn as the application's.
    if (!config.target_uri) places.try_emplace(view.target, place);
  }
  const int64_t columns = rows_taken.empty() ? 0 : rows_taken.rbegin()->first;
  return Html::of(R"(<svg role="img" aria-label="What each view reads" width="{}" height="{}">{}{}</svg>)",
                  columns * kColumn + kWidth + 2, height * kRow, edges, boxes);
}

}  // namespace viewtide::service
