#include "service/http/routes.h"

#include <fmt/format.h>
#include <httplib.h>

#include "admin/wait.h"
#include "base/text.h"
#include "bson/builder.h"
#include "bson/print.h"
#include "service/http/assets.h"
#include "service/http/page.h"

namespace viewtide::service {
namespace {

using httplib::Request;

constexpr const char* kText = "text/plain; charset=utf-8";
constexpr const char* kHtml = "text/html; charset=utf-8";

struct Reply {
  const char* type;
  std::string body;
  int status = 200;
};

Reply json(const std::string& view, bson::Value fields, int status = 200) {
  return {"application/json", bson::to_json(bson::joined(bson::doc("view", view), fields)) + "\n", status};
}

Reply json_error(const std::string& view, int status, const std::string& error) {
  return json(view, bson::doc("error", error), status);
}

// JSON and the page are UTF-8, and no view has a name that is not.
std::string text_parameter(const Request& request, const char* name) {
  const std::string value = request.get_param_value(name);
  return bson::is_utf8(value) ? value : "?";
}

// One view at a time, since all of them may not fit in a document.
Reply status_json(const FleetStatus& fleet) {
  std::vector<std::string> views;
  views.reserve(fleet.cards.size());
  for (const ViewStatus& card : fleet.cards) {
    views.push_back(
        bson::to_json(bson::joined(bson::doc("view", card.view->name), card.status.to_bson(*card.view))));
  }
  const auto age = fleet.age();
  return {"application/json",
          fmt::format(R"({{"views": [{}], "age_seconds": {}, "current": {}}}{})", join(views),
                      age ? fmt::format("{:.3f}", std::chrono::duration<double>(*age).count()) : "null",
                      fleet.is_current(), '\n')};
}

std::string describe_timeout(const Waiters::Answer& answer, Duration timeout, const StatusCache& statuses) {
  const std::string start =
      fmt::format("timed out after {} waiting for `{}`", format_duration(timeout), answer.held_up_by);
  if (!answer.error.empty()) return fmt::format("{}: {}", start, answer.error);
  const auto card = statuses.card(answer.held_up_by);
  if (!card || !card->is_current) return start + ", whose state is not known";
  return fmt::format("{}, which is {}{}", start, card->status.state,
                     card->status.error.empty() ? "" : ": " + card->status.error);
}

Reply answer_wait(const Request& request, const StatusCache& statuses, Waiters& waiters) {
  constexpr Duration kUsualTimeout = std::chrono::seconds(5);
  constexpr Duration kLongestTimeout = std::chrono::minutes(10);
  const std::string view = text_parameter(request, "view");
  const auto timeout =
      request.has_param("timeout") ? parse_duration(request.get_param_value("timeout")) : kUsualTimeout;
  if (request.get_param_value_count("view") != 1) {
    return json_error(view, 400, "name one view, as in /wait?view=NAME");
  }
  if (!timeout || *timeout > kLongestTimeout) {
    return json_error(view, 400,
                      "`timeout` must be a duration of up to 10m with its unit, such as 500ms or 5s");
  }
  if (!statuses.card(view)) {
    return json_error(view, 404, "this worker has no view of that name; a tenant's is VIEW@DATABASE");
  }

  const Waiters::Answer answer = waiters.wait(view, *timeout);
  if (answer.record) return json(view, admin::describe_coverage(*answer.record));
  if (answer.kind == Waiters::Answer::Kind::timed_out) {
    return json_error(view, 504, describe_timeout(answer, *timeout, statuses));
  }
  return json_error(
      view, 503,
      fmt::format("{} requests are waiting already, or the worker is closing its port; try again",
                  Waiters::kMost));
}

Reply view_page(const Request& request, StatusCache& statuses) {
  const std::string name = text_parameter(request, "name");
  const FleetStatus fleet = statuses.fleet();
  const ViewStatus* card = fleet.find(name);
  if (card == nullptr) return {kHtml, render_missing_view(fleet, name), 404};
  return {kHtml, render_view(fleet, *card, statuses.watch(name))};
}

}  // namespace

void add_routes(httplib::Server& server, StatusCache& statuses, const Metrics& metrics, Waiters& waiters) {
  const auto serve = [&](const std::string& path, std::function<Reply(const Request&)> answer) {
    server.Get(path, [answer = std::move(answer)](const Request& request, httplib::Response& response) {
      const auto reply = std::make_shared<const Reply>(answer(request));
      response.status = reply->status;
      // Given the text itself, the library would spend far longer compressing it than sending it.
      response.set_content_provider(reply->body.size(), reply->type,
                                    [reply](size_t offset, size_t length, httplib::DataSink& sink) {
                                      return sink.write(reply->body.data() + offset, length);
                                    });
    });
  };
  const auto serve_text = [&](const std::string& path, const char* type, std::string_view text) {
    serve(path, [=](const Request& /*request*/) { return Reply{type, std::string(text)}; });
  };

  serve("/", [&](const Request& request) {
    return Reply{kHtml, render_overview(statuses.fleet(),
                                        {text_parameter(request, "q"), text_parameter(request, "state")})};
  });
  serve("/view", [&](const Request& request) { return view_page(request, statuses); });
  serve_text(R"(/page\.css)", "text/css", kPageStyle);
  serve_text(R"(/page\.js)", "text/javascript", kPageScript);
  serve_text(R"(/chart\.js)", "text/javascript", kChartLibrary);

  serve(R"(/status\.json)", [&](const Request& /*request*/) { return status_json(statuses.fleet()); });
  serve("/wait", [&](const Request& request) { return answer_wait(request, statuses, waiters); });
  serve("/metrics", [&](const Request& /*request*/) {
    return Reply{"text/plain; version=0.0.4; charset=utf-8", metrics.render(statuses.fleet().cards)};
  });
  serve_text("/healthz", kText, "ok\n");
  serve("/readyz", [&](const Request& /*request*/) {
    return statuses.contact().is_lost() ? Reply{kText, "MongoDB does not answer\n", 503}
                                        : Reply{kText, "ok\n"};
  });

  server.set_default_headers(
      {{"Content-Security-Policy", "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"},
       {"X-Content-Type-Options", "nosniff"},
       {"Cache-Control", "no-store"}});
}

}  // namespace viewtide::service
