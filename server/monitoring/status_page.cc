#include "server/monitoring/status_page.h"

#include <absl/strings/str_replace.h>

#include "server/calls/bottleneck.h"
#include "server/monitoring/report_text.h"

namespace feedline {
namespace {

// The newest streams are shown, until the page is this large.
constexpr size_t kMaxPageBytes = 2 << 20;

constexpr char kHead[] = R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta http-equiv="refresh" content="5">
<meta name="viewport" content="width=device-width, initial-scale=1"><title>Feedline</title>
<style>
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 72rem; margin: 1.5rem auto; padding: 0 1rem; overflow-wrap: anywhere }
section { border: 1px solid #8886; border-radius: 6px; padding: .75rem 1rem; margin: 1rem 0 }
h1, h2, h3 { margin: 0 } h2 { font-size: 1.15rem } h3 { font-size: 1rem; margin-top: .6rem }
p { margin: .3rem 0 } pre { margin: .2rem 0; white-space: pre-wrap; font-size: .85rem }
dl { display: flex; flex-wrap: wrap; gap: .3rem 2rem; margin: .5rem 0 }
dt, small { opacity: .7; font-size: .85rem; font-weight: normal } dd { margin: 0 }
table { border-collapse: collapse; width: 100% } tr + tr { border-top: 1px solid #8883 }
th, td { text-align: left; padding: .15rem .6rem .15rem 0; vertical-align: top }
.n { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
.alert { background: #e9a23b44; border-radius: 4px; padding: .3rem .6rem }
</style>
)";

std::string Escaped(const std::string& text) {
  return absl::StrReplaceAll(text,
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

std::string Facts(const std::vector<std::pair<const char*, std::string>>& facts) {
  std::string html = "<dl>";
  for (const auto& [name, value] : facts) {
    if (!value.empty()) html += fmt::format("<div><dt>{}<dd>{}</div>", name, Escaped(value));
  }
  return html + "</dl>";
}

// The table rows for a node and its inputs, in the order that `feedline describe` prints them.
std::string PlanRows(const v1::Description& description, const v1::StreamReport& report, int number,
                     int depth) {
  const v1::PlanNode& node = description.plan(number);
  const v1::NodeReport& counts = report.nodes(number);
  const double work_seconds = WorkSeconds(report);
  std::string html = fmt::format(
      R"(<tr><td style="padding-left:{}px">{} <small>{} {}</small><td class=n>{}<td class=n>{})"
      R"(<td class=n>{:.3f}<td class=n><meter value="{:.2f}"></meter>)",
      std::min(depth, 16) * 12, Escaped(Printable(node.name(), 200)), node.op(),
      Escaped(node.details()), counts.rows_evaluated(),
      counts.rows_skipped() + counts.rows_replaced(), counts.seconds(),
      work_seconds > 0 ? counts.seconds() / work_seconds : 0);
  for (const int input : node.inputs()) html += PlanRows(description, report, input, depth + 1);
  return html;
}

std::string Section(const OpenStream& stream) {
  const v1::StreamReport report = stream.Report();
  const auto per_second = [&](int64_t count) {
    return static_cast<double>(count) / report.seconds();
  };
  std::string html = fmt::format("<section><h2>Stream {} <small>{}</small></h2>", stream.id,
                                 Escaped(stream.dataset));
  html += Facts({{"Trainer", stream.peer},
                 {"Token", stream.tenant->rights.name},
                 {"Open for", fmt::format("{:.0f} s", report.seconds())},
                 {"Batches", fmt::format("{}, {:.1f}/s", report.batches_sent(),
                                         per_second(report.batches_sent()))},
                 {"Sent", BytesToText(report.bytes_sent())},
                 {"In shared memory", BytesToText(report.bytes_lent())},
                 {"Memory", BytesToText(report.memory_bytes())},
                 {"Elements", Printable(SpecToText(stream.description.element_spec()), 300)}});
  html += fmt::format("<p class=alert><b>Bottleneck:</b> {}</p>", Escaped(NameBottleneck(report)));
  html +=
      "<table><tr><th>Plan<th class=n>Rows<th class=n>Damaged<th class=n>Seconds"
      "<th class=n>Share of work" +
      PlanRows(stream.description, report, stream.description.plan_size() - 1, 0) + "</table>";
  if (const std::string choices = ChoicesToText(report); !choices.empty())
    html += fmt::format("<h3>Choose-fastest</h3><pre>{}</pre>", Escaped(choices));
  return html + "</section>\n";
}

}  // namespace

std::string StatusPage(ServerState& state, const Grant& viewer) {
  auto streams = state.calls.OpenStreams(viewer);
  const Runtime& runtime = state.runtime;
  std::string html = kHead;
  html += "<h1>Feedline <small>" FEEDLINE_VERSION "</small></h1>";
  html += Facts({{"State", state.calls.draining() ? "draining" : "serving"},
                 {"Streams", std::to_string(streams.size())},
                 {"Workers", std::to_string(runtime.settings.threads)},
                 {"Memory", BytesToText(runtime.memory->used()) + " of " +
                                BytesToText(runtime.settings.memory_limit)},
                 {"Shared memory", BytesToText(runtime.shared_pages->used())}});
  if (!state.is_up_to_date)
    html += "<p class=alert>Changed tokens or certificates can't be used. The log says why.</p>";
  if (streams.empty()) return html + "<p>No stream is open.</p>\n";
  for (; !streams.empty() && html.size() < kMaxPageBytes; streams.pop_back())
    html += Section(*streams.back());
  if (streams.empty()) return html;
  return html + fmt::format("<p>And {} older streams, which <code>feedline status</code> lists.\n",
                            streams.size());
}

}  // namespace feedline
