#pragma once

#include "core/analysis/repair.h"
#include "core/inspect/counterparts.h"
#include "core/inspect/document_checks.h"
#include "ui/state/feature.h"

namespace tensorloupe::ui {

Feature inspect_feature();

// Sets the current tensor against what the job at hand calls for, if anything.
void follow_counterpart(Session& session);
// The whole tensor, or the slice that the finding is about.
void show_scope_of(Session& session, const std::shared_ptr<Document>& document, const Finding& finding);
// Zooms to its `number`th cell or line.
void show_finding(Session& session, const std::shared_ptr<Document>& document, const Finding& finding, size_t number);

std::unique_ptr<Panel> make_findings_panel();
std::unique_ptr<Panel> make_model_map_panel();
std::unique_ptr<Panel> make_compare_panel();
std::unique_ptr<Panel> make_quantize_panel();
// Of the comparison while that is the job at hand, and else of the current document's check.
bool has_report(const Session& session);
std::unique_ptr<Dialog> make_report_dialog(Session& session);
std::unique_ptr<Dialog> make_repair_dialog(Session& session, const Repair& start);

}  // namespace tensorloupe::ui
