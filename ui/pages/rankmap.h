#pragma once

#include "model/site/ranks.h"
#include "ui/parts/picture.h"

#include <QImage>
#include <QWidget>

namespace meshplan::ui {

/// Every GPU of a job as a cell: a node is a row, and a rack a block of rows. It zooms and pans.
class RankMap : public QWidget, public Picture {
    Q_OBJECT

public:
    struct Content {
        int ranks = 1;
        int ranksPerNode = 1;
        int nodesPerRack = 0; ///< 0 where NVLink ends at the node, and racks mean nothing
        Axis peers;           ///< what lights up around the current GPU
        Axis stages;
        int stage = -1; ///< what is lit while no GPU is current
        std::function<QRgb(int rank)> color;
    };

    RankMap();

    void setContent(Content content);
    /// The GPU under the pointer or the keyboard's cursor; -1 for none.
    [[nodiscard]] int current() const { return m_current; }
    [[nodiscard]] QRectF cellOf(int rank) const;

    [[nodiscard]] QSize pictureSize() const override { return size(); }
    void drawOn(QPaintDevice& device, double scale) override;

signals:
    void currentChanged();
    void chosen(int rank);

protected:
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void leaveEvent(QEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    void arrange();
    void paintGrid();
    void drawCells(QPainter& painter) const;
    void zoom(double factor, QPointF around);
    void moveTo(QPointF origin);
    void setCurrent(int rank);
    [[nodiscard]] QPoint placeOf(int rank) const;
    [[nodiscard]] int rankAt(QPoint place) const;
    [[nodiscard]] QPoint placeAt(QPointF pixel) const;

    Content m_content;
    int m_blockNodes = 1;
    int m_blocksAcross = 1;
    QImage m_grid; ///< a pixel for each cell, and empty ones between the blocks
    double m_fittedCell = 1;
    double m_cell = 1;
    QPointF m_origin;
    QPointF m_grabbed;
    bool m_dragged = false;
    int m_current = -1;
};

} // namespace meshplan::ui
