#include "ui/verdictstrip.h"

#include "model/advise/outlook.h"
#include "model/estimate/calibrate.h"
#include "model/estimate/steprange.h"
#include "ui/parts/strings.h"
#include "ui/parts/theme.h"
#include "ui/parts/widgets.h"

#include <QEvent>

namespace meshplan::ui {

VerdictStrip::VerdictStrip(PlanDocument& document) : m_document(document) {
    auto* grid = new QGridLayout(this);
    grid->setContentsMargins(8, 4, 4, 2);
    grid->setVerticalSpacing(0);
    QFont large = font();
    large.setPointSizeF(1.3 * large.pointSizeF());
    large.setBold(true);
    constexpr std::array names{"verdict", "speed", "step", "budget"};
    constexpr std::array widths{35, 22, 19, 24};
    for (int i = 0; i < std::ssize(m_tiles); ++i) {
        m_tiles[i] = {plainLabel(names[i]), plainLabel()};
        m_tiles[i].figure->setFont(large);
        m_tiles[i].detail->setForegroundRole(QPalette::PlaceholderText);
        for (int line = 0; QLabel* label : {m_tiles[i].figure, m_tiles[i].detail}) {
            label->setWordWrap(false);
            label->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
            grid->addWidget(label, line++, i);
        }
        grid->setColumnStretch(i, widths[i]);
    }
    connect(&document, &PlanDocument::changed, this, &VerdictStrip::showVerdict);
    showVerdict();
}

void VerdictStrip::showVerdict() {
    const Plan& plan = m_document.plan();
    const Verdict& verdict = m_document.verdict();
    std::array<std::pair<std::string, std::string>, 4> texts{
        {{"", ""}, {"–", "speed"}, {"–", "step time"}, {"–", "whole run"}}};
    Fit fit = Fit::No;
    std::string outlook;
    if (const Estimate* figures = verdict.ifStarting()) {
        const Estimate& e = *figures;
        const Throughput rate = throughput(plan, m_document.site(), e.stepSeconds);
        const std::optional<double> factor = calibrationFactor(plan, m_document.site());
        fit = e.fit;
        texts[0] = {describeFit(e), fmt::format("DP {}, {}; {:.1f} to {:.1f} GiB", plan.dp(),
                                                counted(plan.microbatches(), "microbatch", "es"),
                                                e.fullest().lowBytes / gib, e.fullest().highBytes / gib)};
        texts[1] = {grouped(e.tokensPerGpuSecond) + " tok/s/GPU",
                    fmt::format("{} TFLOP/s, {:.0f} % MFU", grouped(rate.modelTflopsPerGpu), 100 * rate.mfu)};
        texts[2] = {describeDuration(e.stepSeconds) + " a step",
                    stepRange(plan, m_document.site()).describe() +
                        (factor ? fmt::format(", calibrated × {:.2f}", *factor) : "")};
        texts[3] = {describeDuration(86400 * rate.days) + (rate.isForSample ? " per 1 B tokens" : " in all"),
                    describeSpending(rate)};
        if (plan.standsForTraining())
            texts[2].second += fmt::format(", {:.0f} % goodput", 100 * rate.goodput);
        outlook = Outlook(plan, m_document.site(), e).describe();
    } else {
        texts[0] = {"Will not start",
                    counted(std::ranges::count(verdict.issues, Severity::Error, &Issue::severity), "error") +
                        ", listed below"};
    }
    for (size_t i = 0; i < m_tiles.size(); ++i) {
        m_tiles[i].figure->setText(qs(texts[i].first));
        m_tiles[i].detail->setText(qs(texts[i].second));
        m_tiles[i].detail->setToolTip(qs(texts[i].second));
    }
    m_tiles[0].figure->setToolTip(verdict.ifStarting() != nullptr ? qs(describeOdds(*verdict.estimate)) : QString());
    m_tiles[3].figure->setToolTip(outlook.empty() ? QString() : asRichText(qs(outlook)));
    setTextColor(m_tiles[0].figure, fitColor(fit));
}

void VerdictStrip::changeEvent(QEvent* event) {
    if (event->type() == QEvent::PaletteChange)
        showVerdict();
}

} // namespace meshplan::ui
