#pragma once

#include "ui/document/plandocument.h"

#include <QWidget>

class QLabel;

namespace meshplan::ui {

/// The answer in one line: will it start, does it fit, how fast, how long.
class VerdictStrip : public QWidget {
    Q_OBJECT

public:
    explicit VerdictStrip(PlanDocument& document);

protected:
    void changeEvent(QEvent* event) override;

private:
    struct Tile {
        QLabel* figure = nullptr;
        QLabel* detail = nullptr;
    };

    void showVerdict();

    PlanDocument& m_document;
    std::array<Tile, 4> m_tiles;
};

} // namespace meshplan::ui
