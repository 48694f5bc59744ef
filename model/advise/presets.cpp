#include "model/advise/presets.h"

#include "model/base/csv.h"
#include "model/base/errors.h"
#include "model/catalog/catalog.h"
#include "model/plan/planfile.h"
#include "model/rules/rules.h"
#include "model/targets/nemo2/presettable.h"

#include <cmath>

namespace meshplan {
namespace {

template <typename Enum, size_t Count>
Enum named(const std::array<std::string_view, Count>& names, const std::string& name) {
    return Enum(std::ranges::find(names, name) - names.begin());
}

} // namespace

Plan Preset::plan() const {
    Json keys = {{"model", model},
                 {"task", taskNames[size_t(task)]},
                 {"target", target->id},
                 {"release", release->tag},
                 {"gpu", gpu},
                 {"gpus", gpus},
                 {"precision", precisionNames[size_t(precision)]}};
    keys.update(parseYaml(settings).value);
    return changed({}, keys);
}

std::string Preset::label() const {
    std::string text = fmt::format("{}, {} GPUs, {}, {} {}", taskNames[size_t(task)], gpus,
                                   precisionNames[size_t(precision)], target->id, release->tag);
    for (const std::string& extra : {variant, Path(source).filename().string()})
        text += extra.empty() ? "" : " (" + extra + ")";
    return text;
}

Preset presetOf(const Plan& plan, const std::string& source) {
    return {.model = plan.model->id().empty() ? plan.model->base() : plan.model->id(),
            .task = plan.task,
            .target = plan.target,
            .release = &plan.knownRelease(),
            .gpu = plan.gpu->id,
            .gpus = plan.gpus(),
            .precision = plan.precision,
            .source = source,
            .settings = toJsonText(savedForm(plan))};
}

Presets::Presets(const Path& userFolder) {
    const Rows rows = parseCsv(resource("catalog/presets.csv"), ';');
    for (const Strings& row : std::span(rows).subspan(2)) { // after the credit and the header
        const Target& target = targetNamed(row.at(2));
        for (const std::string& release : words(row.at(3), " "))
            m_presets.push_back({.model = row.at(0),
                                 .task = named<Task>(taskNames, row.at(1)),
                                 .target = &target,
                                 .release = &target.nearestRelease(release),
                                 .gpu = row.at(4),
                                 .gpus = toNumber<int>(row.at(5)).value_or(0),
                                 .precision = named<Precision>(precisionNames, row.at(6)),
                                 .variant = row.at(7),
                                 .note = row.at(9),
                                 .settings = row.at(8)});
    }
    std::ranges::stable_sort(m_presets, std::greater(),
                             [](const Preset& preset) -> const std::string& { return preset.release->tag; });
    std::vector<Preset> added;
    for (const Path& file : filesIn(userFolder / "presets")) {
        try {
            if (matches(file.extension().string(), "(?i)csv|tsv|txt"))
                addTable(file, added);
            else
                added.push_back(presetOf(readPlan(file), file.string()));
        } catch (const InputError& error) {
            m_problems.emplace_back(error.what());
        }
    }
    m_presets.insert(m_presets.begin(), added.begin(), added.end());
}

Plan Presets::planOfRow(const Json& identity, const Json& sizes) const {
    Plan plan = changed(changed({}, identity), sizes);
    // A table leaves routing, overlap and the split to each model's script; NVIDIA's own preset carries those.
    if (const Preset* script = nearest(plan); script != nullptr && script->target == plan.target)
        plan = changed(changed(script->plan(), identity), sizes);
    Findings findings;
    checkStages(resolve(plan), findings);
    if (findings.errors() == 0 || plan.architecture().hybrid)
        return plan;
    return changed(changed(plan, withoutSplit()), {{"pipeline_layout", "auto"}});
}

void Presets::addTable(const Path& file, std::vector<Preset>& added) {
    const nemo2::PresetTable table(file);
    for (size_t index = 0; index < table.rowCount(); ++index) {
        try {
            const auto [identity, sizes] = table.keysOfRow(index);
            added.push_back(presetOf(planOfRow(identity, sizes), file.string()));
        } catch (const InputError& error) {
            m_problems.push_back(
                fmt::format("{}: row {} below the header: {}", file.string(), index + 1, error.what()));
        }
    }
}

const Preset* Presets::nearest(const Plan& wanted) const {
    const auto distance = [&](const Preset& preset) {
        const bool sameClass = preset.gpu == wanted.gpu->like;
        const bool bothQuantized = preset.precision != Precision::Bf16 && wanted.precision != Precision::Bf16;
        return std::tuple(preset.model != wanted.model->id(), preset.target != wanted.target,
                          preset.gpu != wanted.gpu->id, preset.gpu != wanted.gpu->id && !sameClass,
                          catalog().gpu(preset.gpu)->capability != wanted.gpu->capability,
                          preset.precision != wanted.precision, preset.precision != wanted.precision && !bothQuantized,
                          preset.release->tag != wanted.knownRelease().tag, !preset.variant.empty(),
                          std::abs(preset.gpus - wanted.givenGpus.value_or(0)));
    };
    const Preset* best = nullptr;
    for (const Preset& preset : m_presets)
        if (!preset.model.empty() && (preset.model == wanted.model->id() || preset.model == wanted.model->base()) &&
            preset.task == wanted.task && (best == nullptr || distance(preset) < distance(*best)))
            best = &preset;
    return best;
}

const Presets& presets() {
    static const Presets instance(configFolder());
    return instance;
}

} // namespace meshplan
