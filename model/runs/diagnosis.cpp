#include "model/runs/diagnosis.h"

#include "model/base/errors.h"
#include "model/base/secrets.h"
#include "model/base/template.h"
#include "model/cluster/slurm/endings.h"
#include "model/runs/causes.h"
#include "model/runs/culprits.h"

#include <QFile>
#include <QRegularExpression>
#include <QTextStream>

#include <fmt/ranges.h>

namespace meshplan {
namespace {

constexpr int longestTellingLine = 1000;
/// A rank may finish a step or two after another has failed, or after Slurm has cancelled the job.
constexpr int stepsOfRecovery = 3;

// These are valid for grep -E and PCRE, and the first also for awk.
constexpr std::string_view healthyStep = "iteration .*(lm loss|reduced_train_loss): +[0-9]";
constexpr std::string_view attemptStart =
    "meshplan: attempt [0-9]+ starts|meshplan: effective sizes|using world size: ";
constexpr std::string_view mayBeException = R"(Error|Exception|what\(\): |Assertion .* failed)";

QRegularExpression compiled(std::string_view pattern) {
    return QRegularExpression(QString::fromUtf8(pattern), QRegularExpression::DontCaptureOption);
}

std::string patternOf(const Cause& cause) {
    return fmt::to_string(fmt::join(cause.patterns, "|"));
}

std::string tellingLines() {
    const std::string launchers = Culprits::pattern();
    std::vector<std::string_view> patterns{attemptStart, mayBeException, requeued, launchers};
    for (const Cause& cause : causes())
        patterns.append_range(cause.patterns);
    return fmt::to_string(fmt::join(patterns, "|"));
}

/// The last line of a Python traceback, after any labels of task, rank, node or time; or its like in C++.
bool isException(const QString& line) {
    static const QRegularExpression exception =
        compiled(R"(\A(?>\d[TZ]|[-\d:.,| ]|\[[^\]]*\]|\([^)]*\)|[a-z][\w-]*\d: )*[\w.]*(Error|Exception)(: |\z))"
                 R"(|what\(\): |Assertion .* failed)");
    // torchrun raises these two after the failure of a rank, or a signal.
    return exception.match(line).hasMatch() && !line.contains("ChildFailedError") && !line.contains("SignalException");
}

const Cause* causeIn(const std::string& line) {
    for (const Cause& cause : causes())
        if (!cause.patterns.empty() && matches(line, patternOf(cause)))
            return &cause;
    return nullptr;
}

/// PyTorch's message says how much it holds without using it.
bool isFragmented(const QString& line) {
    static const QRegularExpression unused(R"(([0-9.]+) GiB is reserved by PyTorch but unallocated)");
    static const QRegularExpression total(R"(total capacity of ([0-9.]+) GiB)");
    return unused.match(line).captured(1).toDouble() > std::max(3.0, 0.06 * total.match(line).captured(1).toDouble());
}

struct Sighting {
    const Cause* cause = nullptr; ///< null for an exception of no known kind
    QString line;
};

/// What has gone wrong since the training last made progress. Each is the first of its kind.
struct Trouble {
    std::optional<Sighting> cause;
    std::optional<Sighting> interruption;
    std::optional<Sighting> symptom; ///< or an unknown exception
    bool hasEnded = false;           ///< Slurm has cancelled the attempt
    Culprits culprits;
};

class LogReader {
public:
    explicit LogReader(QTextStream& log) {
        for (QString line; log.readLineInto(&line, 1 << 20);)
            for (const QStringView piece : line.tokenize(u'\r', Qt::SkipEmptyParts))
                readLine(piece.left(longestTellingLine).toString());
    }

    [[nodiscard]] Diagnosis conclude(const JobState& state, std::string_view reason) const {
        const Sighting found = mostTelling(state, reason);
        Diagnosis diagnosis{.line = withoutSecrets(found.line.trimmed().toStdString())};
        if (found.cause == nullptr)
            return diagnosis;
        const bool hasRoom = found.cause->name == gpuMemoryCause && isFragmented(found.line);
        diagnosis.cause = hasRoom ? fragmentationCause : found.cause->name;
        if (found.cause->blamesNode)
            diagnosis.node = m_now.culprits.nodeOf(found.line);
        return diagnosis;
    }

private:
    [[nodiscard]] Sighting mostTelling(const JobState& state, std::string_view reason) const {
        if (m_now.cause)
            return *m_now.cause;
        if (m_now.interruption)
            return *m_now.interruption;
        for (const Cause& cause : causes())
            if (cause.state && state == *cause.state)
                return {&cause};
        if (reason == launchFailureReason)
            return {findCause(noLogFolderCause)};
        return m_now.symptom.value_or(m_overtaken);
    }

    void readLine(QString line) {
        static const QRegularExpression step = compiled(healthyStep);
        static const QRegularExpression telling = compiled(tellingLines());
        static const QRegularExpression start = compiled(attemptStart);
        static const QRegularExpression controls = compiled(R"(\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f])");
        if (step.match(line).hasMatch()) {
            countStep();
            return;
        }
        if (!telling.match(line).hasMatch())
            return;
        line.remove(controls);
        if (start.match(line).hasMatch()) {
            m_now = {};
            m_overtaken = {};
        } else if (!matches(line.toStdString(), "[a-z]Warning: ")) {
            note(line);
        }
        m_now.culprits.read(line);
        m_stepsInRow = 0;
    }

    /// What the training has survived was not what ended it.
    void countStep() {
        if (++m_stepsInRow != stepsOfRecovery)
            return;
        if (m_now.hasEnded)
            m_overtaken = {};
        else if (m_now.cause && isException(m_now.cause->line))
            m_overtaken = *m_now.cause;
        m_now = {};
    }

    void note(const QString& line) {
        const Sighting found{causeIn(line.toStdString()), line};
        if (found.cause == nullptr || found.cause->evidence == Evidence::Symptom) {
            if (!m_now.symptom && !m_now.hasEnded && (found.cause != nullptr || isException(line)))
                m_now.symptom = found;
            m_now.hasEnded = m_now.hasEnded || matches(line.toStdString(), requeued);
        } else if (found.cause->evidence == Evidence::Interruption) {
            if (!m_now.interruption || m_now.interruption->cause != found.cause)
                m_now.interruption = found;
            m_now.hasEnded = true;
        } else {
            if (m_now.hasEnded) // a dying job shows only symptoms, so this is the next attempt
                m_now = {};
            if (!m_now.cause)
                m_now.cause = found;
        }
    }

    Trouble m_now;
    /// An exception that steps followed. Buffered output can arrive late, so it counts if nothing else is found.
    Sighting m_overtaken;
    long long m_stepsInRow = 0;
};

} // namespace

std::string Diagnosis::advice() const {
    const Cause* known = findCause(cause);
    if (known == nullptr)
        return line.empty() ? "" : "meshplan does not know this failure. The first exception is the best lead.";
    if (node.empty())
        return std::string(known->advice);
    return fmt::format("{} The node is {}; the profile's exclude_nodes keeps jobs off it.", known->advice, node);
}

Diagnosis diagnose(std::string_view log, const JobState& state, std::string_view reason) {
    QTextStream stream(QByteArray(log.data(), std::ssize(log)));
    return LogReader(stream).conclude(state, reason);
}

Diagnosis diagnoseFile(const Path& path) {
    if (matches(path.extension().string(), R"(\A\.(gz|xz|zst|bz2|zip)\z)"))
        throw InputError("{} is compressed; unpack it, or pipe its text in and give - as the file", path.string());
    QFile file(path);
    if (!(path == "-" ? file.open(stdin, QFile::ReadOnly) : file.open(QFile::ReadOnly)))
        throw InputError("cannot read {}: {}", path.string(), file.errorString().toStdString());
    QTextStream stream(&file);
    return LogReader(stream).conclude(JobState::Unknown, "");
}

std::string commandsToShortenLog() {
    return fillTemplate("slurm/shorten.sh",
                        {{"telling", shellQuoted(fmt::format("{}|{}", healthyStep, tellingLines()))},
                         {"step", shellQuoted(healthyStep)},
                         {"steps", stepsOfRecovery},
                         {"longest", 4 * longestTellingLine}});
}

} // namespace meshplan
