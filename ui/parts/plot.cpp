#include "ui/parts/plot.h"

#include "ui/parts/strings.h"
#include "ui/parts/theme.h"

#include <QToolTip>

namespace meshplan::ui {

namespace {

class WholeTicker : public QCPAxisTicker {
protected:
    double getTickStep(const QCPRange& range) override {
        return std::exp2(std::ceil(std::log2(std::max(1.0, range.size() / 16))));
    }
};

} // namespace

Plot::Plot(const QString& name) {
    setObjectName(name);
    setAccessibleName(name);
    setFocusPolicy(Qt::StrongFocus);
    setMinimumSize(200, 120);
    setNoAntialiasingOnDrag(true);
    axisRect()->insetLayout()->setInsetPlacement(0, QCPLayoutInset::ipFree);
    axisRect()->insetLayout()->setInsetRect(0, {1.01, 0, 0.01, 0.01});
    setLocale(QLocale(QLocale::English));
    connect(this, &QCustomPlot::mousePress, this,
            [this](QMouseEvent* event) { emit clickedAt(placeOf(event->position())); });
    connect(this, &QCustomPlot::mouseMove, this, [this](QMouseEvent* event) {
        const QString tip =
            explain && event->buttons() == Qt::NoButton ? explain(placeOf(event->position())) : QString();
        QToolTip::showText(event->globalPosition().toPoint(), tip.isEmpty() ? tip : asRichText(tip), this);
    });
}

QPointF Plot::placeOf(QPointF pixel) const {
    return {xAxis->pixelToCoord(pixel.x()), yAxis->pixelToCoord(pixel.y())};
}

void Plot::redraw() {
    takeColors();
    m_stale = true;
    update();
}

void Plot::takeColors() {
    const QColor ink = QApplication::palette().text().color();
    setBackground(QApplication::palette().base());
    legend->setBrush(faded(QApplication::palette().base().color(), 0.8));
    legend->setBorderPen(Qt::NoPen);
    legend->setTextColor(ink);
    for (const QCPAxisRect* area : axisRects()) {
        for (QCPAxis* axis : area->axes()) {
            axis->setBasePen(faded(ink, 0.35));
            axis->setTickPen(Qt::NoPen);
            axis->setSubTicks(false);
            axis->setTickLabelColor(quietColor());
            axis->setLabelColor(quietColor());
            axis->grid()->setPen(faded(ink, 0.08));
            axis->grid()->setZeroLinePen(Qt::NoPen);
        }
    }
}

void Plot::addRule(QCPAxisRect* area, Qt::Orientation orientation, double at, const QString& caption,
                   const QColor& color) {
    const bool level = orientation == Qt::Horizontal;
    auto* line = new QCPItemStraightLine(this);
    auto* text = new QCPItemText(this);
    for (const auto& [position, along] :
         {std::pair{line->point1, 0.0}, {line->point2, 1.0}, {text->position, level ? 0.995 : 0.99}}) {
        position->setAxisRect(area);
        position->setAxes(area->axis(QCPAxis::atBottom), area->axis(QCPAxis::atLeft));
        position->setTypeX(level ? QCPItemPosition::ptAxisRectRatio : QCPItemPosition::ptPlotCoords);
        position->setTypeY(level ? QCPItemPosition::ptPlotCoords : QCPItemPosition::ptAxisRectRatio);
        position->setCoords(level ? QPointF(along, at) : QPointF(at, along));
    }
    line->setPen(QPen(color, 1, Qt::DashLine));
    line->setAntialiased(false);
    line->setClipAxisRect(area);
    text->setClipAxisRect(area);
    text->setText(caption);
    text->setColor(color);
    text->setBrush(faded(QApplication::palette().base().color(), 0.85));
    text->setPadding({3, 1, 3, 1});
    text->setPositionAlignment(Qt::AlignRight | Qt::AlignBottom);
}

void Plot::showLegendAbove() {
    if (legend->visible())
        return;
    legend->setVisible(true);
    legend->setFillOrder(QCPLayoutGrid::foColumnsFirst);
    legend->setIconSize(22, 14);
    legend->setMaximumSize(1 << 16, QWIDGETSIZE_MAX); // an empty one would otherwise narrow the plot to its own width
    plotLayout()->insertRow(0);
    plotLayout()->addElement(0, 0, legend);
    plotLayout()->setRowStretchFactor(0, 0.001);
    plotLayout()->setRowSpacing(0);
}

void Plot::addBand(Qt::Orientation along, double at) {
    constexpr double far = 1e4;
    auto* band = new QCPItemRect(this);
    band->setLayer("grid");
    band->setPen(Qt::NoPen);
    band->setAntialiased(false);
    band->setBrush(faded(QApplication::palette().highlight().color(), 0.18));
    band->topLeft->setCoords(along == Qt::Horizontal ? QPointF(at - 0.5, far) : QPointF(-far, at - 0.5));
    band->bottomRight->setCoords(along == Qt::Horizontal ? QPointF(at + 0.5, 0) : QPointF(far, at + 0.5));
}

void Plot::drawOn(QPaintDevice& device, double scale) {
    takeColors();
    QCPPainter painter(&device);
    painter.setModes(QCPPainter::pmVectorized | QCPPainter::pmNonCosmetic);
    painter.scale(scale, scale);
    // Away from the window, no table says what the colours mean.
    const bool addsLegend = !legend->visible() && legend->itemCount() > 0 && axisRectCount() == 1;
    const QMargins margins = axisRect()->minimumMargins();
    if (addsLegend) {
        legend->setVisible(true);
        axisRect()->setMinimumMargins(margins + QMargins(0, 0, legend->minimumOuterSizeHint().width(), 0));
    }
    toPainter(&painter, width(), height());
    legend->setVisible(legend->visible() && !addsLegend);
    axisRect()->setMinimumMargins(margins);
    redraw();
}

bool Plot::event(QEvent* event) {
    if (event->type() == QEvent::PaletteChange)
        redraw();
    if (event->type() == QEvent::Leave)
        QToolTip::hideText();
    return QCustomPlot::event(event);
}

void Plot::paintEvent(QPaintEvent* event) {
    if (std::exchange(m_stale, false)) {
        // The replot asks for a frame, which is the one being painted.
        setAttribute(Qt::WA_UpdatesDisabled);
        replot(rpQueuedRefresh);
        setAttribute(Qt::WA_UpdatesDisabled, false);
    }
    QCustomPlot::paintEvent(event);
}

void Plot::keyPressEvent(QKeyEvent* event) {
    const int key = event->key();
    const bool zooms = interactions().testFlag(QCP::iRangeZoom);
    const int by = key == Qt::Key_Left || key == Qt::Key_Up || key == Qt::Key_Minus ? -1 : 1;
    if (zooms && (key == Qt::Key_Plus || key == Qt::Key_Equal || key == Qt::Key_Minus))
        xAxis->scaleRange(std::pow(0.7, by));
    else if (zooms && (key == Qt::Key_Left || key == Qt::Key_Right))
        xAxis->moveRange(0.2 * by * xAxis->range().size());
    else if (key >= Qt::Key_Left && key <= Qt::Key_Down)
        emit stepped(by);
    else
        return event->ignore();
    redraw();
}

QSharedPointer<QCPAxisTicker> wholeTicker() {
    return QSharedPointer<WholeTicker>::create();
}

} // namespace meshplan::ui
