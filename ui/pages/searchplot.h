#pragma once

#include "model/search/search.h"
#include "ui/document/plandocument.h"

#include <QPointF>

namespace meshplan::ui {

class Plot;

// Both mark the document's plan and the chosen result, and return where each result lies.

/// Speed against memory, with the line of the layouts that no other beats in both.
std::vector<QPointF> plotFrontier(Plot& plot, const std::vector<Candidate>& results, int chosen,
                                  const PlanDocument& document);
/// Days and GPU-hours against the GPU count.
std::vector<QPointF> plotScaling(Plot& plot, const std::vector<Candidate>& results, int chosen,
                                 const PlanDocument& document);

} // namespace meshplan::ui
