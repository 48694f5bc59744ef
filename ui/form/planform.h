#pragma once

#include "ui/document/plandocument.h"
#include "ui/form/fieldform.h"

namespace meshplan::ui {

/// The plan's form: pickers for model, GPU and preset, consequences under their causes, and marks for issues.
class PlanForm : public FieldForm {
    Q_OBJECT

public:
    explicit PlanForm(PlanDocument& document);

protected:
    [[nodiscard]] Look lookOf(const Field& field) const override;
    FieldEditor* makeEditor(const Field& field) override;
    QWidget* makeNote(const Field& field) override;
    [[nodiscard]] bool isNarrow(const Field& field) const override;

private:
    void showPlan();
    void showPresets();
    void showGpu();
    QComboBox* makeModelPicker();

    PlanDocument& m_document;
    QComboBox* m_models = nullptr;
    QComboBox* m_gpus = nullptr;
    QComboBox* m_presets = nullptr;
    QLabel* m_nodes = nullptr;
    QLabel* m_replicas = nullptr;
    QLabel* m_batches = nullptr;
    QLabel* m_outlook = nullptr; ///< made when its group is first opened
    std::vector<const Preset*> m_listed;
    const Preset* m_preset = nullptr;
    Plan m_presetPlan;
};

} // namespace meshplan::ui
