#pragma once

#include <QString>

#include <map>
#include <string>
#include <vector>

namespace meshplan {

/// Works out which node wrote a line of a log, from what the launchers say of the processes that failed.
class Culprits {
public:
    /// The lines that read() learns from, for both grep -E and PCRE.
    static std::string pattern();

    void read(const QString& line);
    /// Empty unless the log leaves no doubt, since the user is offered to do without that node.
    [[nodiscard]] std::string nodeOf(const QString& line) const;

private:
    struct Tasks {
        int first = 0;
        int last = 0;
        QString node;
    };

    [[nodiscard]] QString nodeOfTask(int task) const;
    [[nodiscard]] QString nodeByNumber(const QString& line) const;

    QString m_failedNode;
    std::vector<Tasks> m_failedTasks;
    std::map<int, QString> m_torchrunRanks;
    QString m_torchrunHost; ///< of the report that is being read
};

} // namespace meshplan
