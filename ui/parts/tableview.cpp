#include "ui/parts/tableview.h"

#include "ui/parts/strings.h"
#include "ui/parts/theme.h"

#include <QHeaderView>
#include <QPainter>
#include <QScopedValueRollback>
#include <QSortFilterProxyModel>
#include <QStyledItemDelegate>

namespace meshplan::ui {

namespace {

enum Role : std::uint16_t { SortRole = Qt::UserRole, BarRole };

class BarDelegate : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        QRectF bar = option.rect.adjusted(2, 3, -2, -3);
        bar.setWidth(bar.width() * std::min(1.0, index.data(BarRole).toDouble()));
        painter->fillRect(bar, faded(seriesColor(1), 0.4));
        QStyledItemDelegate::paint(painter, option, index);
    }
};

} // namespace

class TableView::Model : public QAbstractTableModel {
public:
    using QAbstractTableModel::QAbstractTableModel;

    QStringList headings;
    Cells rows;

    void replace(QStringList newHeadings, Cells newRows) {
        const bool reshaped = newHeadings.size() != headings.size() || newRows.size() != rows.size();
        if (reshaped)
            beginResetModel();
        headings = std::move(newHeadings);
        rows = std::move(newRows);
        if (reshaped) {
            endResetModel();
        } else if (!rows.empty()) {
            emit headerDataChanged(Qt::Horizontal, 0, int(headings.size()) - 1);
            emit dataChanged(index(0, 0), index(int(rows.size()) - 1, int(headings.size()) - 1));
        }
    }

    [[nodiscard]] int rowCount(const QModelIndex& parent) const override {
        return parent.isValid() ? 0 : int(rows.size());
    }
    [[nodiscard]] int columnCount(const QModelIndex& parent) const override {
        return parent.isValid() ? 0 : int(headings.size());
    }

    [[nodiscard]] QVariant headerData(int section, Qt::Orientation orientation, int role) const override {
        return role == Qt::DisplayRole && orientation == Qt::Horizontal ? headings.value(section) : QVariant();
    }

    [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override {
        if (!index.isValid())
            return {};
        const Cell& cell = rows[index.row()][index.column()];
        switch (role) {
        case Qt::DisplayRole: return cell.text;
        case Qt::ToolTipRole: return asRichText(cell.tip.isEmpty() ? cell.text : cell.tip);
        case Qt::DecorationRole: return cell.swatch.isValid() ? cell.swatch : QVariant();
        case Qt::ForegroundRole: return cell.ink.isValid() ? cell.ink : QVariant();
        case Qt::TextAlignmentRole: return int(Qt::AlignVCenter | (cell.number ? Qt::AlignRight : Qt::AlignLeft));
        case SortRole: return cell.number ? *cell.number : QVariant(cell.text);
        case BarRole: return cell.bar;
        default: return {};
        }
    }
};

Cell numberCell(double number, int decimals, double barEnd) {
    return {.text = decimals == 0 ? qs(grouped(number)) : QString::number(number, 'f', decimals),
            .number = number,
            .bar = barEnd > 0 ? number / barEnd : 0};
}

TableView::TableView(const QString& name, const QStringList& headings, bool stretchesFirst)
    : m_model(new Model(this)), m_sorted(new QSortFilterProxyModel(this)) {
    setObjectName(name);
    setAccessibleName(name);
    m_model->headings = headings;
    m_sorted->setSourceModel(m_model);
    m_sorted->setSortRole(SortRole);
    QTableView::setModel(m_sorted);
    setItemDelegate(new BarDelegate(this));
    setSelectionBehavior(SelectRows);
    setSelectionMode(SingleSelection);
    setShowGrid(false);
    setWordWrap(false);
    setTabKeyNavigation(false);
    setIconSize({11, 11});
    setHorizontalScrollMode(ScrollPerPixel);
    verticalHeader()->hide();
    verticalHeader()->setDefaultSectionSize(fontMetrics().height() + 7);
    horizontalHeader()->setHighlightSections(false);
    horizontalHeader()->setStretchLastSection(!stretchesFirst);
    if (stretchesFirst)
        horizontalHeader()->setSectionResizeMode(0, QHeaderView::Stretch);
    connect(selectionModel(), &QItemSelectionModel::selectionChanged, this, [this] {
        if (!m_filling)
            emit rowChosen();
    });
}

void TableView::setRows(Cells rows, const QStringList& headings) {
    const QScopedValueRollback filling(m_filling, true);
    m_model->replace(headings.empty() ? m_model->headings : headings, std::move(rows));
    fitColumns();
}

// Qt's own fitting lays out each cell, which takes longer than a frame. The longest text stands for its column.
void TableView::fitColumns() {
    for (int column = 0; column < m_model->headings.size() && !m_model->rows.empty(); ++column) {
        const Cell& longest = std::ranges::max_element(m_model->rows, {}, [&](const auto& cells) {
                                  return cells[column].text.size();
                              })->at(column);
        const int text = fontMetrics().horizontalAdvance(longest.text) + (longest.swatch.isValid() ? 20 : 0);
        const int heading = fontMetrics().horizontalAdvance(m_model->headings[column]);
        setColumnWidth(column, std::clamp(std::max(text, heading) + 16, longest.bar > 0 ? 84 : 30, 360));
    }
}

void TableView::allowSorting() {
    horizontalHeader()->setSortIndicator(-1, Qt::AscendingOrder);
    setSortingEnabled(true);
}

int TableView::chosenRow() const {
    return m_sorted->mapToSource(selectionModel()->selectedRows().value(0)).row();
}

void TableView::choose(int row) {
    if (row < 0)
        clearSelection();
    else if (row != chosenRow())
        setCurrentIndex(m_sorted->mapFromSource(m_model->index(row, 0)));
}

Rows TableView::csvRows() const {
    Rows lines(1);
    for (const QString& heading : m_model->headings)
        lines.back().push_back(heading.toStdString());
    for (int shown = 0; shown < m_sorted->rowCount(); ++shown) {
        lines.emplace_back();
        for (const Cell& cell : m_model->rows[m_sorted->mapToSource(m_sorted->index(shown, 0)).row()])
            lines.back().push_back(cell.number && !cell.text.isEmpty() ? fmt::format("{:.9g}", *cell.number)
                                                                       : cell.text.toStdString());
    }
    return lines;
}

} // namespace meshplan::ui
