#pragma once

#include "model/advise/check.h"
#include "model/advise/presets.h"
#include "ui/parts/latestjob.h"

#include <QUndoStack>

namespace meshplan::ui {

/// The plan being edited, its undo history and its verdict. Widgets send it edits and redraw when it has changed.
class PlanDocument : public QObject {
    Q_OBJECT

public:
    explicit PlanDocument(const Plan& plan, const Preset* preset = nullptr);

    [[nodiscard]] const Plan& plan() const { return m_state.plan; }
    [[nodiscard]] const Site& site() const { return m_site; }
    [[nodiscard]] const Verdict& verdict() const { return m_verdict; }
    /// The preset that the plan started from; null if none.
    [[nodiscard]] const Preset* preset() const { return m_state.preset; }
    /// Whether the user has picked another model, task, target, GPU or precision than the plan was filled for.
    [[nodiscard]] bool hasOutgrownPreset() const;
    [[nodiscard]] QUndoStack& undoStack() { return m_stack; }
    /// The pipeline rank that every picture marks; -1 for none.
    [[nodiscard]] int stage() const { return m_stage < plan().pp ? m_stage : -1; }

    /// The file that the plan was opened from or saved to; empty if there is none.
    [[nodiscard]] const Path& file() const { return m_file; }
    void setFile(const Path& file) { m_file = file; }
    /// What is wrong with text in the form that has not reached the plan; empty if the plan is what the user sees.
    [[nodiscard]] const QString& refusal() const { return m_refusal; }
    void setRefusal(const QString& message) { m_refusal = message; }

    /// Edits of one key in a row are one undo step, until endEdit(). Throws an InputError and changes nothing if the
    /// value is bad.
    void edit(std::string_view key, const Json& value);
    void endEdit() { m_editedKey.clear(); }
    /// Takes back the edits of this key since endEdit().
    void abandonEdit(std::string_view key);
    // Each of these is one undo step.
    void apply(const Fix& fix);
    void replace(const Plan& plan, const QString& step, const Preset* preset);
    /// Works in the background, and is dropped if the plan changes meanwhile.
    void recommend();

    /// Starts over, with no undo history.
    void reset(const Plan& plan);
    void setSite(Site site);
    void selectStage(int stage);

signals:
    /// The plan or the site, and so the verdict. Its issues have no fixes yet.
    void changed();
    void fixesFound();
    void stageSelected();
    void notice(const QString& text, meshplan::Severity severity);

private:
    struct State {
        Plan plan;
        const Preset* preset = nullptr;
        std::string madeFor; ///< the choices that the plan was filled for
    };
    class Step;

    void show(const State& state);
    void push(State state, const QString& step);

    State m_state;
    Site m_site;
    Verdict m_verdict;
    Path m_file;
    QString m_refusal;
    int m_stage = -1;
    std::string m_editedKey;
    Plan m_beforeEdit;
    QUndoStack m_stack;
    LatestJob m_fixing;
    LatestJob m_recommending;
};

} // namespace meshplan::ui
