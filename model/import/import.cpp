#include "model/import/import.h"

#include "model/base/errors.h"
#include "model/base/secrets.h"
#include "model/catalog/catalog.h"
#include "model/import/launch.h"
#include "model/plan/planfile.h"
#include "model/shell/unknown.h"
#include "model/targets/bridge/runconfig.h"
#include "model/targets/megatron/reading.h"

#include <QFile>
#include <QTextStream>

namespace meshplan {
namespace {

void readHardware(const Launch& launch, megatron::Reading& reading) {
    const Strings hints = words(lowered(launch.gpuHint), " :,&|-_");
    const auto& gpus = catalog().gpus();
    const auto named =
        std::ranges::find_if(gpus, [&](const GpuPtr& gpu) { return std::ranges::contains(hints, gpu->id); });
    reading.plan.gpu = named == gpus.end() ? catalog().gpu("h100") : *named;
    if (named == gpus.end())
        reading.leaveOpen("gpu", "The file does not name the GPU. The plan has the H100 in its place.",
                          megatron::Weight::Estimate);
    if (toNumber<int>(launch.gpus))
        reading.set("gpus", launch.gpus);
    else if (launch.gpus.empty())
        reading.leaveOpen("gpus", "The file does not say how many GPUs it runs on.");
    else
        reading.leaveOpen("gpus", fmt::format("The number of GPUs depends on {}.", shell::shown(launch.gpus)));
    const auto perNode = toNumber<int>(launch.gpusPerNode);
    if (perNode && perNode < reading.plan.gpus() && perNode != reading.plan.gpusPerNode())
        reading.set("gpus_per_node", *perNode);
}

void readSurroundings(const Launch& launch, megatron::Reading& reading) {
    if (matches(launch.program, R"((?i)bert|t5|retro|vlm|vision|llava|mimo|_rl|finetune|generat|eval)"
                                "[^/]*\\z"))
        reading.refuse(Path(shell::shown(launch.program)).filename().string(),
                       "meshplan's job pre-trains a GPT or hybrid model.");
    for (const std::string& doubt : launch.doubts)
        reading.leaveOpen("launch", doubt);
    for (const std::string& file : launch.sourcedFiles) {
        if (!matches(file, R"(activate|conda\.sh|bashrc|profile|modules?\b)"))
            reading.leaveOpen("source", fmt::format("{} is not read, and may set variables that have defaults here.",
                                                    shell::shown(file)));
    }
}

Imported importLaunch(Launch launch, const Supplied& supplied) {
    launch.words.insert(launch.words.end(), supplied.flags.begin(), supplied.flags.end());
    megatron::Reading reading(launch.words, supplied.keys);
    readHardware(launch, reading);
    readSurroundings(launch, reading);
    const bool hasPlan = megatron::readFlags(reading);
    Imported imported{.unsupported = reading.unsupported, .unresolved = reading.unresolved, .ignored = reading.ignored};
    if (!hasPlan)
        return imported;
    if (!supplied.keys.contains("unsettled"))
        reading.plan.unsettled = reading.unsettled();
    refuseSecrets(savedForm(reading.plan));
    imported.plan = reading.plan;
    return imported;
}

Imported importRunConfig(const std::string& text, Supplied supplied) {
    const Json config = parseYaml(text).value;
    ArgumentTable table = bridge::argumentsOf(config);
    Json keys = bridge::keysOf(config);
    keys.update(supplied.keys);
    supplied.keys = keys;
    Launch launch{.words = flagsOfTable(table), .gpus = table["world_size"]};
    const bool flagImpliesGate = table["swiglu"] == "True" || table["quick_geglu"] == "True";
    if (flagImpliesGate != (table["gated_linear_unit"] == "True"))
        launch.doubts.emplace_back("The model's gated_linear_unit is not read; set it as the config has it.");
    Imported imported = importLaunch(launch, supplied);
    if (imported.plan) {
        bridge::moveToBridge(*imported.plan, config);
        imported.plan = changed(*imported.plan, supplied.keys);
    }
    return imported;
}

} // namespace

bool looksImportable(std::string_view text) {
    const bool isPlan = matches(text, R"((?m)\A\s*\{|^["']?(model|gpu)["']?\s*:)");
    return hasArgumentTable(text) || bridge::isRunConfig(text) ||
           (!isPlan && matches(text, R"(\A#!|(\A|[\s"'(])--[a-z]+-[a-z])"));
}

std::string readForImport(const Path& path) {
    constexpr qint64 mostCharacters = 8 << 20;
    QFile file(path);
    if (!(path == "-" ? file.open(stdin, QFile::ReadOnly) : file.open(QFile::ReadOnly)))
        throw InputError("cannot read {}: {}", path.string(), file.errorString().toStdString());
    return QTextStream(&file).read(mostCharacters).toStdString();
}

Imported importText(const std::string& text, const Supplied& supplied) {
    const std::string lines = replaced(text, "\r\n", "\n");
    if (bridge::isRunConfig(lines) && !hasArgumentTable(lines))
        return importRunConfig(lines, supplied);
    if (!hasArgumentTable(lines))
        return importLaunch(launchInScript(lines, supplied), supplied);
    Imported imported = importLaunch(launchInLog(lines), supplied);
    imported.isLog = true;
    return imported;
}

Imported importFlags(const Supplied& supplied) {
    return importLaunch({}, supplied);
}

} // namespace meshplan
