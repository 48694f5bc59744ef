#include "model/cluster/slurm/jobstate.h"

#include <array>

namespace meshplan {
namespace {

struct StateWord {
    JobState::Kind kind;
    std::string_view word;
};

constexpr std::array<StateWord, 15> stateWords{{
    {JobState::Submitting, "SUBMITTING"},
    {JobState::NotSubmitted, "NOT_SUBMITTED"},
    {JobState::Imported, "IMPORTED"},
    {JobState::Pending, "PENDING"},
    {JobState::Running, "RUNNING"},
    {JobState::Completed, "COMPLETED"},
    {JobState::Cancelled, "CANCELLED"},
    {JobState::Failed, "FAILED"},
    {JobState::TimedOut, "TIMEOUT"},
    {JobState::OutOfMemory, "OUT_OF_MEMORY"},
    {JobState::NodeFailed, "NODE_FAIL"},
    {JobState::Preempted, "PREEMPTED"},
    {JobState::BootFailed, "BOOT_FAIL"},
    {JobState::PastDeadline, "DEADLINE"},
    {JobState::Unknown, "UNKNOWN"},
}};

} // namespace

JobState::JobState(Kind kind) : m_kind(kind) {
    for (const StateWord& known : stateWords)
        if (known.kind == kind)
            m_word = known.word;
}

JobState JobState::named(std::string_view word) {
    for (const StateWord& known : stateWords)
        if (known.word == word)
            return known.kind;
    JobState passing(Passing);
    passing.m_word = word;
    return passing;
}

} // namespace meshplan
