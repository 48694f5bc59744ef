#pragma once

#include "ui/parts/picture.h"

#include <qcustomplot.h>

namespace meshplan::ui {

/// A plot in the colours of the window, which can explain what is pointed at.
class Plot : public QCustomPlot, public Picture {
    Q_OBJECT

public:
    explicit Plot(const QString& name);

    /// The tool tip for a place, in the coordinates of the first axes.
    std::function<QString(QPointF)> explain;

    /// Draws it again before the next frame.
    void redraw();
    /// A level line across the plot, or an upright one, with a caption.
    void addRule(QCPAxisRect* area, Qt::Orientation orientation, double at, const QString& caption,
                 const QColor& color);
    /// In one line, where it hides no data.
    void showLegendAbove();
    /// Shades the stage at `at` along one axis.
    void addBand(Qt::Orientation along, double at);

    [[nodiscard]] QSize pictureSize() const override { return size(); }
    void drawOn(QPaintDevice& device, double scale) override;

signals:
    void clickedAt(QPointF place);
    /// An arrow key: -1 for left or up, 1 for right or down.
    void stepped(int by);

protected:
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    [[nodiscard]] QPointF placeOf(QPointF pixel) const;
    void takeColors();

    bool m_stale = true;
};

/// Ticks at whole numbers only.
QSharedPointer<QCPAxisTicker> wholeTicker();

} // namespace meshplan::ui
