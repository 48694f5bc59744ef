#pragma once

#include "model/base/csv.h"

#include <QTableView>

class QSortFilterProxyModel;

namespace meshplan::ui {

struct Cell {
    QString text;
    std::optional<double> number; ///< what it sorts by and exports as
    double bar = 0;               ///< the share of the cell that a bar fills, behind the text
    QColor swatch;
    QColor ink;
    QString tip;
};
using Cells = std::vector<std::vector<Cell>>;

Cell numberCell(double number, int decimals = 0, double barEnd = 0);

/// A read-only table. Rows keep the numbers that they were given in, however the user sorts them.
class TableView : public QTableView {
    Q_OBJECT

public:
    /// The first column takes the spare room if `stretchesFirst`, and otherwise the last.
    TableView(const QString& name, const QStringList& headings, bool stretchesFirst);

    /// Without headings, they stay as they are.
    void setRows(Cells rows, const QStringList& headings = {});
    void allowSorting();

    /// -1 for none.
    [[nodiscard]] int chosenRow() const;
    void choose(int row);
    /// In the order shown, under the headings.
    [[nodiscard]] Rows csvRows() const;

signals:
    void rowChosen();

private:
    class Model;
    void fitColumns();

    Model* m_model;
    QSortFilterProxyModel* m_sorted;
    bool m_filling = false;
};

} // namespace meshplan::ui
