#include "model/runs/culprits.h"

#include "model/base/text.h"
#include "model/cluster/slurm/endings.h"
#include "model/site/profile.h"

#include <QRegularExpression>

#include <fmt/format.h>

#include <set>

namespace meshplan {
namespace {

constexpr std::string_view torchrunHost = "  host +: ([^ ]+)";
constexpr std::string_view torchrunRank = R"(  rank +: ([0-9]+) \(local_rank)";

QString groupIn(const QString& line, const QRegularExpression& pattern) {
    return pattern.match(line).captured(1);
}

/// NCCL starts its lines with host:process:thread, and Megatron's checks of results name the node.
QString nodeNamedIn(const QString& line) {
    static const QRegularExpression named(R"((?|([A-Za-z][\w.-]*):\d+:\d+ \[\d+\] |Rank \d+, node ([\w.-]+), device))");
    return groupIn(line, named);
}

QString withoutDomain(const QString& host) {
    return host.section('.', 0, 0);
}

} // namespace

std::string Culprits::pattern() {
    return fmt::format("{}|{}|{}|{}", failedNode, failedTasks, torchrunHost, torchrunRank);
}

void Culprits::read(const QString& line) {
    static const QRegularExpression node(QString::fromUtf8(failedNode));
    static const QRegularExpression tasks(QString::fromUtf8(failedTasks));
    static const QRegularExpression host(QString::fromUtf8(torchrunHost));
    static const QRegularExpression rank(QString::fromUtf8(torchrunRank));
    if (m_failedNode.isEmpty())
        m_failedNode = groupIn(line, node);
    const QRegularExpressionMatch ended = tasks.match(line);
    for (const QString& range : ended.captured(2).split(',', Qt::SkipEmptyParts))
        m_failedTasks.push_back({range.section('-', 0, 0).toInt(), range.section('-', -1).toInt(), ended.captured(1)});
    if (const QString name = groupIn(line, host); !name.isEmpty())
        m_torchrunHost = withoutDomain(name);
    if (const QString number = groupIn(line, rank); !number.isEmpty())
        m_torchrunRanks.emplace(number.toInt(), m_torchrunHost);
}

QString Culprits::nodeOfTask(int task) const {
    for (const Tasks& tasks : m_failedTasks)
        if (tasks.first <= task && task <= tasks.last)
            return tasks.node;
    return {};
}

QString Culprits::nodeByNumber(const QString& line) const {
    static const QRegularExpression taskLabel(R"(\A *(\d+): )");
    static const QRegularExpression rankLabel(R"((?i)\brank ?(\d+)\])");
    if (const QString task = groupIn(line, taskLabel); !task.isEmpty())
        return nodeOfTask(task.toInt());
    const QString rank = groupIn(line, rankLabel);
    if (rank.isEmpty()) {
        std::set<QString> nodes;
        for (const Tasks& tasks : m_failedTasks)
            nodes.insert(tasks.node);
        return nodes.size() == 1 ? *nodes.begin() : QString();
    }
    if (m_torchrunRanks.empty()) // without torchrun, each rank is a task
        return nodeOfTask(rank.toInt());
    const auto found = m_torchrunRanks.find(rank.toInt());
    return found == m_torchrunRanks.end() ? QString() : found->second;
}

std::string Culprits::nodeOf(const QString& line) const {
    const bool isBySlurm = matches(line.toStdString(), fmt::format("{}|{}", endedByNodeFailure.pattern, failedNode));
    QString node = withoutDomain(nodeNamedIn(line));
    if (isBySlurm || line.isEmpty())
        node = m_failedNode;
    else if (node.isEmpty())
        node = nodeByNumber(line);
    return matches(node.toStdString(), nodeListPattern) ? node.toStdString() : "";
}

} // namespace meshplan
