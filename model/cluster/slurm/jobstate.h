#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace meshplan {

/// The state of a job, or of the run that it belongs to.
class JobState {
public:
    enum Kind : std::uint8_t {
        // States that only a run has.
        Submitting,
        NotSubmitted,
        Imported,
        // Live jobs.
        Pending,
        Running,
        Passing, ///< any other state of Slurm's, such as COMPLETING; its releases keep adding them
        // Ended jobs.
        Completed,
        Cancelled,
        Failed,
        TimedOut,
        OutOfMemory,
        NodeFailed,
        Preempted,
        BootFailed,
        PastDeadline,
        Unknown, ///< neither Slurm nor the job's files say what became of it
    };

    JobState(Kind kind);
    /// From the word that Slurm prints, and that the history stores.
    static JobState named(std::string_view word);

    [[nodiscard]] const std::string& word() const { return m_word; }
    /// Whether a job in this state has ended.
    [[nodiscard]] bool isFinal() const { return m_kind >= Completed; }

    bool operator==(const JobState&) const = default;
    bool operator==(Kind kind) const { return m_kind == kind; }

private:
    Kind m_kind;
    std::string m_word;
};

} // namespace meshplan
