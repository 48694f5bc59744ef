#include "ui/pages/rankmap.h"

#include "ui/parts/theme.h"

#include <QPainter>
#include <QWheelEvent>

namespace meshplan::ui {

namespace {

constexpr double largestCell = 64;
constexpr double smallestDrawnCell = 9; ///< below this, the grid is scaled as an image
constexpr double margin = 10;

int divideUp(int number, int by) {
    return (number + by - 1) / by;
}

} // namespace

RankMap::RankMap() {
    setObjectName("rank map");
    setAccessibleName(tr("GPUs"));
    setAccessibleDescription(tr("Arrow keys move from GPU to GPU, Enter selects its stage, + and - zoom."));
    setFocusPolicy(Qt::StrongFocus);
    setMouseTracking(true);
    setAttribute(Qt::WA_OpaquePaintEvent);
    setMinimumSize(200, 120);
}

void RankMap::setContent(Content content) {
    const auto shape = [](const Content& c) { return std::tuple(c.ranks, c.ranksPerNode, c.nodesPerRack); };
    const bool reshaped = shape(content) != shape(m_content) || m_grid.isNull();
    m_content = std::move(content);
    if (reshaped) {
        m_current = -1;
        arrange();
    }
    paintGrid();
}

/// Tries every number of blocks side by side, and keeps the one with the largest cells.
void RankMap::arrange() {
    const int nodes = m_content.ranks / m_content.ranksPerNode;
    QSize best;
    m_fittedCell = 0;
    for (const int blockNodes :
         m_content.nodesPerRack > 0 ? std::vector{m_content.nodesPerRack} : std::vector{32, 16, 8, 4}) {
        const int rows = std::min(blockNodes, nodes);
        const int blocks = divideUp(nodes, rows);
        for (int across = 1; across <= std::min(blocks, 1024); ++across) {
            const QSize cells(across * (m_content.ranksPerNode + 1) - 1, divideUp(blocks, across) * (rows + 1) - 1);
            const double cell = std::min(
                {(width() - 2 * margin) / cells.width(), (height() - 2 * margin) / cells.height(), largestCell});
            if (cell > m_fittedCell || best.isEmpty())
                std::tie(m_fittedCell, best, m_blockNodes, m_blocksAcross) =
                    std::tuple(std::max(cell, 0.01), cells, rows, across);
        }
    }
    m_grid = QImage(best, QImage::Format_ARGB32_Premultiplied);
    m_cell = m_fittedCell = m_fittedCell >= 2 ? std::floor(m_fittedCell) : m_fittedCell;
    moveTo({});
}

QPoint RankMap::placeOf(int rank) const {
    const int node = rank / m_content.ranksPerNode;
    const int block = node / m_blockNodes;
    return {block % m_blocksAcross * (m_content.ranksPerNode + 1) + rank % m_content.ranksPerNode,
            block / m_blocksAcross * (m_blockNodes + 1) + node % m_blockNodes};
}

int RankMap::rankAt(QPoint place) const {
    const int slot = place.x() % (m_content.ranksPerNode + 1);
    const int line = place.y() % (m_blockNodes + 1);
    if (!m_grid.rect().contains(place) || slot == m_content.ranksPerNode || line == m_blockNodes)
        return -1;
    const int block = place.y() / (m_blockNodes + 1) * m_blocksAcross + place.x() / (m_content.ranksPerNode + 1);
    const int rank = (block * m_blockNodes + line) * m_content.ranksPerNode + slot;
    return rank < m_content.ranks ? rank : -1;
}

QPoint RankMap::placeAt(QPointF pixel) const {
    const QPointF place = (pixel - m_origin) / m_cell;
    return {qFloor(place.x()), qFloor(place.y())};
}

QRectF RankMap::cellOf(int rank) const {
    return {m_origin + QPointF(placeOf(rank)) * m_cell, QSizeF(m_cell, m_cell)};
}

void RankMap::paintGrid() {
    m_grid.fill(Qt::transparent);
    const int firstPeer = m_current >= 0 ? m_content.peers.firstPeer(m_current) : -1;
    for (int first = 0; first < m_content.ranks; first += m_content.ranksPerNode) {
        const QPoint place = placeOf(first);
        QRgb* pixel = reinterpret_cast<QRgb*>(m_grid.scanLine(place.y())) + place.x();
        for (int rank = first; rank < first + m_content.ranksPerNode; ++rank) {
            const bool lit = m_current >= 0 ? m_content.peers.firstPeer(rank) == firstPeer
                                            : m_content.stage < 0 || m_content.stages.position(rank) == m_content.stage;
            *pixel++ = qPremultiply((m_content.color(rank) & RGB_MASK) | (lit ? 0xff000000U : 0x48000000U));
        }
    }
    update();
}

void RankMap::drawCells(QPainter& painter) const {
    const QRect seen = QRect(placeAt({0, 0}), placeAt(rect().bottomRight())) & m_grid.rect();
    QFont small = font();
    small.setPixelSize(std::clamp(int(m_cell / 3), 10, 14));
    painter.setFont(small);
    const bool numbered =
        m_cell >= std::max(26, painter.fontMetrics().horizontalAdvance(QString::number(m_content.ranks)) + 5);
    const int rowGap = std::max(2, int(m_cell / 9));
    for (int y = seen.top(); y <= seen.bottom(); ++y) {
        for (int x = seen.left(); x <= seen.right(); ++x) {
            const QColor color = QColor::fromRgba(qUnpremultiply(m_grid.pixel(x, y)));
            if (color.alpha() == 0)
                continue;
            const QPointF corner = m_origin + QPointF(x, y) * m_cell;
            const QRect box(corner.toPoint(), (corner + QPointF(m_cell - 2, m_cell - 1 - rowGap)).toPoint());
            painter.fillRect(box, color);
            if (numbered) {
                painter.setPen(color.alpha() == 255 ? inkOn(color) : quietColor());
                painter.drawText(box, Qt::AlignCenter, QString::number(rankAt({x, y})));
            }
        }
    }
}

void RankMap::drawOn(QPaintDevice& device, double scale) {
    QPainter painter(&device);
    painter.scale(scale, scale);
    painter.fillRect(rect(), palette().base());
    if (m_grid.isNull())
        return;
    if (m_cell >= smallestDrawnCell)
        drawCells(painter);
    else
        painter.drawImage(QRectF(m_origin, m_cell * QSizeF(m_grid.size())), m_grid);
    painter.setPen(faded(palette().text().color(), 0.35));
    const int rackRanks = m_content.nodesPerRack * m_content.ranksPerNode;
    for (int first = 0; rackRanks > 0 && m_cell >= 4 && first < m_content.ranks; first += rackRanks)
        painter.drawRect((cellOf(first) | cellOf(std::min(first + rackRanks, m_content.ranks) - 1))
                             .adjusted(-m_cell / 6 - 1, -m_cell / 6 - 1, m_cell / 6, m_cell / 12));
    painter.setPen(QPen(palette().text(), 2));
    if (m_current >= 0)
        painter.drawRect(cellOf(m_current).adjusted(-1, -1, 0, 0));
}

void RankMap::paintEvent(QPaintEvent* /*event*/) {
    drawOn(*this, 1);
}

void RankMap::resizeEvent(QResizeEvent* /*event*/) {
    if (!m_content.color)
        return;
    arrange();
    paintGrid();
}

/// The map stays centred while it fits, and otherwise never leaves the view.
void RankMap::moveTo(QPointF origin) {
    const auto along = [](double wanted, double spare) {
        return spare >= 2 * margin ? std::round(spare / 2) : std::clamp(wanted, spare - margin, margin);
    };
    m_origin = {along(origin.x(), width() - m_cell * m_grid.width()),
                along(origin.y(), height() - m_cell * m_grid.height())};
    update();
}

void RankMap::zoom(double factor, QPointF around) {
    const double before = std::exchange(m_cell, std::clamp(m_cell * factor, m_fittedCell, largestCell));
    moveTo(around - (around - m_origin) * m_cell / before);
}

void RankMap::setCurrent(int rank) {
    if (std::exchange(m_current, rank) == rank)
        return;
    paintGrid();
    emit currentChanged();
}

void RankMap::wheelEvent(QWheelEvent* event) {
    zoom(std::pow(1.002, event->angleDelta().y()), event->position());
}

void RankMap::mousePressEvent(QMouseEvent* event) {
    m_grabbed = event->position();
    m_dragged = false;
}

void RankMap::mouseMoveEvent(QMouseEvent* event) {
    if (event->buttons() == Qt::NoButton)
        return setCurrent(rankAt(placeAt(event->position())));
    m_dragged = m_dragged || (event->position() - m_grabbed).manhattanLength() > 4;
    if (m_dragged)
        moveTo(m_origin + event->position() - std::exchange(m_grabbed, event->position()));
}

void RankMap::mouseReleaseEvent(QMouseEvent* event) {
    if (!m_dragged)
        emit chosen(rankAt(placeAt(event->position())));
}

void RankMap::leaveEvent(QEvent* /*event*/) {
    setCurrent(-1);
}

void RankMap::keyPressEvent(QKeyEvent* event) {
    const auto go = [&](int by) {
        setCurrent(m_current < 0 ? 0 : std::clamp(m_current + by, 0, m_content.ranks - 1));
        if (!QRectF(rect()).contains(cellOf(m_current)))
            moveTo(m_origin + rect().center() - cellOf(m_current).center());
    };
    const QPointF focus = m_current >= 0 ? cellOf(m_current).center() : rect().center();
    switch (event->key()) {
    case Qt::Key_Left: return go(-1);
    case Qt::Key_Right: return go(1);
    case Qt::Key_Up: return go(-m_content.ranksPerNode);
    case Qt::Key_Down: return go(m_content.ranksPerNode);
    case Qt::Key_Plus:
    case Qt::Key_Equal: return zoom(1.4, focus);
    case Qt::Key_Minus: return zoom(1 / 1.4, focus);
    case Qt::Key_Escape: return setCurrent(-1);
    case Qt::Key_Space:
    case Qt::Key_Return: return emit chosen(m_current);
    default: event->ignore();
    }
}

} // namespace meshplan::ui
