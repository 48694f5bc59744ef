#include "ui/form/planform.h"

#include "model/advise/outlook.h"
#include "model/advise/recommend.h"
#include "model/catalog/catalog.h"
#include "model/plan/fields.h"
#include "model/plan/planfile.h"
#include "model/site/ranks.h"
#include "ui/parts/strings.h"
#include "ui/parts/theme.h"
#include "ui/parts/widgets.h"

#include <QAbstractItemView>
#include <QComboBox>
#include <QCompleter>
#include <QLineEdit>

namespace meshplan::ui {

namespace {

/// For a task, precision or target.
QString captionOf(std::string_view choice) {
    static const std::map<std::string_view, QString> captions{
        {"pretrain", "Pre-train"}, {"sft", "Fine-tune all weights (SFT)"}, {"lora", "Fine-tune adapters (LoRA)"},
        {"bf16", "BF16"},          {"fp8-ds", "FP8, delayed scaling"},     {"fp8-cs", "FP8, current scaling"},
        {"fp8-mx", "MXFP8"},       {"fp8-ss", "FP8, subchannel scaling"},  {"nvfp4", "NVFP4"}};
    if (const auto target = std::ranges::find(targets(), choice, &Target::id); target != targets().end())
        return qs(target->name);
    return captions.at(choice);
}

} // namespace

PlanForm::PlanForm(PlanDocument& document)
    : FieldForm({.table = planTable(),
                 .owner = [&document] { return &document.plan(); },
                 .set = [&document](const Field& field, const Json& raw) { document.edit(field.key, raw); },
                 .openGroups = 4}),
      m_document(document) {
    connect(&document, &PlanDocument::changed, this, &PlanForm::showPlan);
    connect(this, &FieldForm::editFinished, &document, &PlanDocument::endEdit);
    connect(this, &FieldForm::editRefused, &document, &PlanDocument::abandonEdit);
    connect(this, &FieldForm::refusalChanged, &document, [this] { m_document.setRefusal(refusal()); });
    showPlan();
}

FieldForm::Look PlanForm::lookOf(const Field& field) const {
    const Plan& plan = m_document.plan();
    Look look;
    for (const Issue& issue : m_document.verdict().issues) { // errors come first
        const auto named = std::ranges::find(issue.fields, field.key);
        if (!look.problem && named != issue.fields.end() &&
            (issue.severity == Severity::Error || named == issue.fields.begin()))
            look.problem = issue.severity;
    }
    const Json value = field.get(&plan);
    // A setting that means nothing for this model stays in sight while it is set, so that it can be cleared.
    look.applies = appliesTo(field, plan) || value != planTable().defaultOf(field);
    if (const Json inPreset = m_preset != nullptr ? field.get(&m_presetPlan) : value; inPreset != value)
        look.differsFrom =
            fmt::format("The preset has {}. ", describeChanges(Json::object({{std::string(field.key), inPreset}})));
    return look;
}

bool PlanForm::isNarrow(const Field& field) const {
    return field.traits.isSize;
}

QComboBox* PlanForm::makeModelPicker() {
    m_models = new QComboBox;
    for (const ModelPtr& model : catalog().models())
        m_models->addItem(qs(model->name()), qs(model->id()));
    m_models->setEditable(true);
    m_models->setInsertPolicy(QComboBox::NoInsert);
    m_models->lineEdit()->setPlaceholderText(tr("Type to search"));
    QCompleter* completer = m_models->completer();
    completer->setCompletionMode(QCompleter::PopupCompletion);
    completer->setFilterMode(Qt::MatchContains);
    // Enter takes an id or a Hugging Face name, or else the first match. Leaving the box restores the name.
    connect(m_models->lineEdit(), &QLineEdit::returnPressed, this, [this, completer] {
        ModelPtr model = catalog().findModel(m_models->currentText().toStdString());
        if (!model && completer->completionPrefix() == m_models->currentText())
            model = catalog().findModel(completer->currentCompletion().toStdString());
        if (model)
            m_document.apply({.set = {{"model", catalog().writeModel(*model)}}});
    });
    connect(m_models->lineEdit(), &QLineEdit::editingFinished, this, &PlanForm::showPlan);
    return m_models;
}

FieldEditor* PlanForm::makeEditor(const Field& field) {
    if (field.key == "model")
        return new FieldEditor(field, this, {}, makeModelPicker());
    if (field.key == "gpu") {
        m_gpus = new QComboBox;
        for (const GpuPtr& gpu : catalog().gpus())
            m_gpus->addItem(qs(gpu->name), qs(gpu->id));
        return new FieldEditor(field, this, {}, m_gpus);
    }
    if (field.kind == Kind::Choice && field.traits.isMain) {
        auto* menu = new QComboBox;
        for (const std::string_view choice : field.choices)
            menu->addItem(captionOf(choice), qs(choice));
        return new FieldEditor(field, this, {}, menu);
    }
    if (field.traits.isParallelSize || field.key == "gpus")
        return new FieldEditor(field, this, [this, &field] { return sizeChoices(m_document.plan(), field.key); });
    return FieldForm::makeEditor(field);
}

QWidget* PlanForm::makeNote(const Field& field) {
    const auto consequence = [](const char* name) {
        QLabel* label = plainLabel(name);
        label->setWordWrap(false);
        label->setForegroundRole(QPalette::PlaceholderText);
        label->setAlignment(Qt::AlignRight);
        return label;
    };
    if (field.key == "gpus")
        return m_nodes = consequence("nodes");
    if (field.key == "etp")
        return m_replicas = consequence("replicas");
    if (field.key == "steps")
        return m_batches = consequence("batches");
    if (field.key == "keep_checkpoints")
        return m_outlook = plainLabel("outlook");
    if (field.key != "precision")
        return nullptr;
    m_presets = new QComboBox;
    m_presets->setObjectName("preset");
    m_presets->setAccessibleName(tr("Preset"));
    m_presets->setAccessibleDescription(tr("Fills the whole plan from a tuned configuration for this model and GPU. A "
                                           "dot marks each field that differs from it."));
    m_presets->setToolTip(asRichText(m_presets->accessibleDescription()));
    m_presets->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    m_presets->setMaxVisibleItems(20);
    ignoreWheel(m_presets);
    connect(m_presets, &QComboBox::activated, this, [this](int index) {
        const Preset& preset = *m_listed.at(index);
        const Recommendation switched = switchToPreset(m_document.plan(), preset);
        m_document.replace(switched.plan, tr("the preset"), &preset);
        emit m_document.notice(qs(switched.note), Severity::Note);
    });
    return m_presets;
}

void PlanForm::showPresets() {
    const Plan& plan = m_document.plan();
    std::vector<const Preset*> suited;
    for (const Preset& preset : presets().all())
        if (preset.model == plan.model->id() && preset.gpu == plan.gpu->id)
            suited.push_back(&preset);
    if (suited != m_listed || suited.empty()) {
        m_listed = suited;
        m_presets->clear();
        m_presets->setPlaceholderText(suited.empty()
                                          ? tr("No preset for this model and GPU")
                                          : qs("Start from one of " + counted(std::ssize(suited), "preset")));
        m_presets->setEnabled(!suited.empty());
        for (const Preset* preset : suited)
            m_presets->addItem(tr("Preset: ") + qs(preset->label()));
    }
    const auto inUse = std::ranges::find(m_listed, m_preset);
    m_presets->setCurrentIndex(inUse == m_listed.end() ? -1 : int(inUse - m_listed.begin()));
}

// A plan brings its own GPU along, which the catalogue may lack, or have with other values.
void PlanForm::showGpu() {
    const Json inPlan = catalog().writeGpu(*m_document.plan().gpu);
    const std::vector<GpuPtr>& known = catalog().gpus();
    const auto same = std::ranges::find(known, inPlan, [](const GpuPtr& gpu) { return catalog().writeGpu(*gpu); });
    m_gpus->removeItem(int(known.size()));
    if (same == known.end())
        m_gpus->addItem(tr("%1 (from this plan)").arg(qs(m_document.plan().gpu->name)), qs(toJsonText(inPlan)));
    m_gpus->setCurrentIndex(int(same - known.begin()));
}

void PlanForm::showPlan() {
    const Plan& plan = m_document.plan();
    if (std::exchange(m_preset, m_document.preset()) != m_document.preset() && m_preset != nullptr)
        m_presetPlan = m_preset->plan();
    refresh();
    showPresets();
    showGpu();
    m_models->setCurrentIndex(m_models->findData(qs(plan.model->id())));
    m_models->setEditText(qs(plan.model->name()));
    m_nodes->setText(qformat("{} of {}", counted(plan.nodes(), "node"), plan.ranksPerNode()));
    const Estimate* figures = m_document.verdict().ifStarting();
    if (m_outlook != nullptr)
        m_outlook->setText(figures != nullptr ? qs(Outlook(plan, m_document.site(), *figures).describe()) : QString());
    const bool grid = hasRankGrid(plan);
    const std::string experts = plan.architecture().experts > 0 ? fmt::format(", expert DP {}", plan.expertDp()) : "";
    m_replicas->setText(grid ? qformat("Data parallel (DP) {}{}", plan.dp(), experts)
                             : tr("These sizes do not divide the GPUs"));
    m_batches->setText(grid ? qformat("{}, {} tokens a step", counted(plan.microbatches(), "microbatch", "es"),
                                      abbreviated(double(plan.globalBatch()) * plan.seqLen()))
                            : QString(" "));
}

} // namespace meshplan::ui
