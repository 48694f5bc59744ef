#pragma once

#include "model/plan/findings.h"

#include <QScrollArea>

class QVBoxLayout;

namespace meshplan::ui {

/// Problems in plain words, each with its fixes as buttons.
class IssueList : public QScrollArea {
    Q_OBJECT

public:
    explicit IssueList(const QString& name);

    /// Without issues it shows `allWell`.
    void setIssues(const std::vector<Issue>& issues, const QString& allWell = {});

signals:
    void fixChosen(const meshplan::Fix& fix);
    void fieldWanted(std::string_view key);

private:
    class Row;
    Row& rowAt(size_t index);

    QVBoxLayout* m_layout;
    std::vector<Row*> m_rows; ///< kept between edits, because making widgets is slow
};

} // namespace meshplan::ui
