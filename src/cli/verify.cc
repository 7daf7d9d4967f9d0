#include "admin/verify.h"

#include <fmt/core.h>

#include "base/text.h"
#include "bson/builder.h"
#include "bson/print.h"
#include "cli/commands.h"
#include "state/folder.h"

namespace viewtide::cli {
namespace {

std::string describe(const admin::Verification& verification) {
  if (verification.exact()) return fmt::format("exact, {}", counted(verification.rows, "row"));
  std::string text =
      fmt::format("{} missing, {} extra, {} different, of {}", verification.missing, verification.extra,
                  verification.different, counted(verification.rows, "row"));
  for (const auto& [expected, actual] : verification.examples) {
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
  const admin::Verification verification = admin::verify_view(invocation.connections(), view);
  std::string text = fmt::format("{}: {}", view.name, describe(verification));
  if (verification.frozen > 0) {
    text += fmt::format("\n{}: {} not compared", view.name, counted(verification.frozen, "frozen row"));
  }
  int64_t quarantined = verification.quarantined;
  bool repaired = false;
  if (invocation.arguments().repair && !verification.exact()) {
    // A rescan mends the local state along with the target, so the drift cannot come back from there.
    const control::Outcome outcome =
        admin::run_or_hand_over(invocation.connections(), invocation.config(), view,
                                {.request = {.rescan = control::RescanReason{control::RescanCause::requested,
                                                                             "`verify` found differences"}}});
    quarantined = outcome.quarantined;
    repaired = !verification.unrepeatable || admin::verify_view(invocation.connections(), view).exact();
    text += fmt::format("\n{}: {}, {} written, {} deleted", view.name, repaired ? "repaired" : "refreshed",
                        counted(outcome.rows.written, "row"), outcome.rows.deleted);
    if (!repaired) text += ", but it differs again: " + *verification.unrepeatable;
  }
  if (quarantined > 0) text += fmt::format("\n{}: {} left out, in quarantine", view.name, quarantined);
  bson::ArrayBuilder examples;
  for (const auto& [expected, actual] : verification.examples) {
    examples.add(bson::doc({{"expected", expected}, {"actual", actual}}));
  }
  invocation.report(view.name,
                    bson::doc({{"missing", verification.missing},
                               {"extra", verification.extra},
                               {"different", verification.different},
                               {"rows", verification.rows},
                               {"quarantined", quarantined},
                               {"frozen", verification.frozen},
                               {"repaired", repaired},
                               {"examples", examples.finish()}}),
                    text);
  if (!verification.exact() && !repaired) return Exit::differences;
  return quarantined > 0 ? Exit::quarantined : Exit::done;
}

}  // namespace

Exit run_verify(Invocation& invocation) {
  if (invocation.arguments().repair) invocation.require_names("--repair");
  state::ScratchDirectory::remove_abandoned();
  return invocation.for_each_view([&](const config::View& view) { return verify(invocation, view); });
}

}  // namespace viewtide::cli
