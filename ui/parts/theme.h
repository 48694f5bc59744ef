#pragma once

#include "model/estimate/estimate.h"
#include "model/plan/findings.h"

#include <QColor>
#include <QIcon>

namespace meshplan::ui {

void setDarkPalette(bool dark);

/// Okabe and Ito's eight colours, which colour-blind readers can tell apart. They repeat.
QColor seriesColor(int index);
/// From dark blue at 0 to yellow at 1, rising in lightness.
QColor scaleColor(double share);
/// Black or white, whichever reads on `background`.
QColor inkOn(const QColor& background);
QColor faded(QColor color, double opacity);

// For text, in the current palette.
QColor severityColor(Severity severity);
QColor fitColor(Fit fit);
QColor quietColor();

QIcon severityIcon(Severity severity);
QIcon fineIcon();

} // namespace meshplan::ui
