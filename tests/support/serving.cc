#include "support/serving.h"

namespace viewtide::test {

testing::AssertionResult catches_up(const Scenario& view) {
  const testing::AssertionResult waited = ended(view.project.run({"wait", "v", "--timeout", "90s"}), 0);
  return waited ? view.exact() : waited;
}

void await_state(const Scenario& view, std::string_view state) {
  poll_until("the view is " + std::string(state),
             [&] { return view.status()["state"].as_string() == state; });
}

std::vector<bson::Owned> history_of(const Scenario& view) {
  const bson::Owned report =
      harness::json_lines(view.project.must_run({"history", "v", "--json", "--limit", "200"})).at(0);
  const std::vector<bson::Value> newest_first = bson::elements_of(report["refreshes"]);
  return {newest_first.rbegin(), newest_first.rend()};
}

std::string http_get(const std::string& url, const Words& options) {
  Words command{"curl", "--silent", "--noproxy", "*", "--write-out", "%{stderr}%{http_code}", url};
  command.insert(command.end(), options.begin(), options.end());
  const Exited exited = harness::Process(command).wait();
  return exited.err + "\n" + exited.out;
}

double metric(const Service& service, const std::string& series) {
  const std::string text = http_get(service.url + "metrics");
  const size_t line = text.find("\n" + series + " ");
  return line == std::string::npos ? -1 : std::stod(text.substr(line + series.size() + 2));
}

SteadyWrites::SteadyWrites(const Scenario& view)
    : thread_([uri = view.uri, name = view.db.name()](const std::stop_token& stop) {
        mongo::Client client{mongo::Uri(uri + "&appName=harness")};
        const bson::Owned change = js("{ $inc: { n: 1 }, $currentDate: { at: true } }");
        for (int i = 0; !stop.stop_requested(); ++i) {
          const bson::Owned update = bson::doc({{"q", bson::doc("_id", i % 100)}, {"u", change}});
          client.run_durably(name, bson::doc({{"update", "src"}, {"updates", bson::array({update})}}));
        }
      }) {}

}  // namespace viewtide::test
