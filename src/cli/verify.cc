#include "refresh/verify.h"

#include <fmt/core.h>

#include "base/text.h"
#include "bson/builder.h"
#include "bson/print.h"
#include "cli/commands.h"
#include "state/folder.h"

namespace viewtide::cli {
namespace {

std::string describe(const refresh::Verdict& verdict) {
  if (verdict.exact()) return fmt::format("exact, {}", counted(verdict.rows, "row"));
  std::string text = fmt::format("{} missing, {} extra, {} different, of {}", verdict.missing, verdict.extra,
                                 verdict.different, counted(verdict.rows, "row"));
  for (const auto& [expected, actual] : verdict.examples) {
    if (expected.present()) {
      text += fmt::format("\n  {:10}{}", actual.present() ? "expected" : "missing",
                          bson::to_brief_text(expected));
    }
    if (actual.present()) {
      text +=
          fmt::format("\n  {:10}{}", expected.present() ? "  but has" : "extra", bson::to_brief_text(actual));
    }
  }
  return text;
}

Exit verify(Invocation& invocation, const config::View& view) {
  const refresh::Verdict verdict = refresh::verify_view(invocation.connections(), view);
  std::string text = fmt::format("{}: {}", view.name, describe(verdict));
  if (verdict.frozen > 0) {
    text += fmt::format("\n{}: {} not compared", view.name, counted(verdict.frozen, "frozen row"));
  }
  int64_t quarantined = verdict.quarantined;
  bool repaired = false;
  if (invocation.arguments().repair && !verdict.exact()) {
    // A rescan mends the local state along with the target, so the drift cannot come back from there.
    const refresh::Outcome outcome = refresh::run_or_hand_over(
        invocation.connections(), invocation.config(), view,
        {.request = {.rescan = refresh::Doubt{refresh::Cause::requested, "`verify` found differences"}}});
    quarantined = outcome.quarantined;
    repaired = !verdict.unrepeatable || refresh::verify_view(invocation.connections(), view).exact();
    text += fmt::format("\n{}: {}, {} written, {} deleted", view.name, repaired ? "repaired" : "refreshed",
                        counted(outcome.rows.written, "row"), outcome.rows.deleted);
    if (!repaired) text += ", but it differs again: " + *verdict.unrepeatable;
  }
  if (quarantined > 0) text += fmt::format("\n{}: {} left out, in quarantine", view.name, quarantined);
  bson::ArrayBuilder examples;
  for (const auto& [expected, actual] : verdict.examples) {
    examples.add(bson::doc({{"expected", expected}, {"actual", actual}}));
  }
  invocation.report(view.name,
                    bson::doc({{"missing", verdict.missing},
                               {"extra", verdict.extra},
                               {"different", verdict.different},
                               {"rows", verdict.rows},
                               {"quarantined", quarantined},
                               {"frozen", verdict.frozen},
                               {"repaired", repaired},
                               {"examples", examples.finish()}}),
                    text);
  if (!verdict.exact() && !repaired) return Exit::differences;
  return quarantined > 0 ? Exit::quarantined : Exit::done;
}

}  // namespace

Exit run_verify(Invocation& invocation) {
  if (invocation.arguments().repair) invocation.require_names("--repair");
  state::ScratchDirectory::remove_abandoned();
  return invocation.for_each_view([&](const config::View& view) { return verify(invocation, view); });
}

}  // namespace viewtide::cli
