#include "ui/document/plandocument.h"

#include "model/advise/recommend.h"
#include "model/blocks/blocks.h"
#include "model/plan/fields.h"
#include "model/plan/planfile.h"
#include "ui/parts/strings.h"

namespace meshplan::ui {

namespace {

std::string choicesOf(const Plan& plan) {
    return fmt::format("{} {} {} {} {} {}", plan.model->id(), parameterCount(*plan.model), int(plan.task),
                       plan.target->id, plan.gpu->id, int(plan.precision));
}

} // namespace

class PlanDocument::Step : public QUndoCommand {
public:
    Step(PlanDocument& document, State after, const QString& text, bool continues)
        : QUndoCommand(text), m_document(document), m_before(document.m_state), m_after(std::move(after)),
          m_continues(continues) {}

    void undo() override {
        m_document.endEdit();
        m_document.show(m_before);
    }
    void redo() override { m_document.show(m_after); }
    [[nodiscard]] int id() const override { return 1; }

    bool mergeWith(const QUndoCommand* command) override {
        const auto& next = dynamic_cast<const Step&>(*command);
        if (!next.m_continues)
            return false;
        m_after = next.m_after;
        setText(next.text());
        setObsolete(planTable().changes(m_after.plan, m_before.plan).empty());
        if (isObsolete())
            m_document.endEdit();
        return true;
    }

private:
    PlanDocument& m_document;
    State m_before;
    State m_after;
    bool m_continues;
};

PlanDocument::PlanDocument(const Plan& plan, const Preset* preset) {
    for (const LatestJob* job : {&m_fixing, &m_recommending})
        connect(job, &LatestJob::failed, this,
                [this](const QString& message) { emit notice(message, Severity::Error); });
    show({plan, preset, choicesOf(plan)});
}

bool PlanDocument::hasOutgrownPreset() const {
    return m_state.madeFor != choicesOf(plan());
}

void PlanDocument::show(const State& state) {
    m_state = state;
    m_verdict = check(plan(), m_site);
    m_recommending.cancel();
    m_fixing.cancel();
    emit changed();
    if (m_verdict.issues.empty())
        return;
    m_fixing.start(
        [verdict = m_verdict, plan = plan(), site = m_site](const std::stop_token& stop) {
            Verdict fixed = verdict;
            addFixes(fixed, plan, site, stop);
            return fixed;
        },
        [this](Verdict fixed) {
            m_verdict = std::move(fixed);
            emit fixesFound();
        });
}

void PlanDocument::edit(std::string_view key, const Json& value) {
    // Each keystroke starts from the plan before the first, so that half a word leaves nothing behind.
    const bool continues = key == m_editedKey;
    const Plan before = continues ? m_beforeEdit : plan();
    Plan after = meshplan::changed(before, Json::object({{std::string(key), value}}));
    const Json shortcuts =
        !before.standsForTraining() && after.standsForTraining() ? withoutShortcuts(after) : Json::object();
    after = meshplan::changed(after, shortcuts);
    if (planTable().changes(after, plan()).empty())
        return;
    m_editedKey = key;
    m_beforeEdit = before;
    m_stack.push(new Step(*this, {after, preset(), m_state.madeFor},
                          qs(describeChanges(planTable().changes(after, before))), continues));
    if (!shortcuts.empty())
        emit notice(qformat("Real training takes none of a benchmark's shortcuts: {}.", describeChanges(shortcuts)),
                    Severity::Note);
}

void PlanDocument::abandonEdit(std::string_view key) {
    if (key == m_editedKey) // merged with the edit, this leaves no undo step
        m_stack.push(new Step(*this, {m_beforeEdit, preset(), m_state.madeFor}, {}, true));
}

void PlanDocument::apply(const Fix& fix) {
    push({meshplan::changed(plan(), fix.set), preset(), m_state.madeFor}, qs(describeChanges(fix.set)));
}

void PlanDocument::replace(const Plan& plan, const QString& step, const Preset* preset) {
    push({plan, preset, choicesOf(plan)}, step);
}

void PlanDocument::push(State state, const QString& step) {
    endEdit();
    if (state.preset != preset() || state.madeFor != m_state.madeFor ||
        !planTable().changes(state.plan, plan()).empty())
        m_stack.push(new Step(*this, std::move(state), step, false));
}

void PlanDocument::recommend() {
    m_recommending.start(
        [plan = plan(), site = m_site](const std::stop_token& stop) { return recommendInstead(plan, site, stop); },
        [this](const Recommendation& found) {
            replace(found.plan, tr("the recommended plan"), found.preset);
            emit notice(qs(found.note), Severity::Note);
        });
}

void PlanDocument::reset(const Plan& plan) {
    endEdit();
    m_stack.clear();
    show({plan, nullptr, choicesOf(plan)});
}

void PlanDocument::setSite(Site site) {
    m_site = std::move(site);
    show(m_state);
}

void PlanDocument::selectStage(int stage) {
    m_stage = std::clamp(stage, -1, plan().pp - 1);
    emit stageSelected();
}

} // namespace meshplan::ui
