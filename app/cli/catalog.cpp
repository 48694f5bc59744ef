#include "model/catalog/catalog.h"
#include "app/cli/verbs.h"
#include "model/advise/examples.h"
#include "model/advise/presets.h"
#include "model/blocks/blocks.h"
#include "model/plan/planfile.h"

namespace meshplan::cli {
namespace {

void listModels(Output& out) {
    out.line("Models");
    for (const ModelPtr& model : catalog().models()) {
        Json tasks = Json::object();
        Strings summary;
        for (const Target& target : targets()) {
            Strings names;
            for (size_t task = 0; task < taskNames.size(); ++task) {
                if (model->supportIn(target.releases.back()).recipes[task].exists())
                    names.emplace_back(taskNames[task]);
            }
            tasks[target.id] = names;
            if (!names.empty())
                summary.push_back(fmt::format("{}: {}", target.id, fmt::join(names, " ")));
        }
        out.line("  {:22} {:>7}  {}", model->id(), abbreviated(parameterCount(*model)), fmt::join(summary, "; "));
        out.json["models"].push_back({{"id", model->id()},
                                      {"name", model->name()},
                                      {"hf_id", model->architecture().hfId},
                                      {"parameters", std::llround(parameterCount(*model))},
                                      {"tasks", tasks}});
    }
    out.line("\nGPUs");
    for (const GpuPtr& gpu : catalog().gpus()) {
        out.line("  {:8} {:6.1f} GiB, {:4.0f} TFLOP/s in BF16, {} to a node, {} on NVLink", gpu->id, gpu->memoryGib,
                 gpu->bf16Tflops, gpu->gpusPerNode, gpu->nvlinkDomain);
        Json& entry = out.json["gpus"].emplace_back(Json{{"id", gpu->id}});
        for (const Field& field : gpuTable().fields())
            entry[std::string(field.key)] = field.get(gpu.get());
    }
    out.line("\nExamples (new --example NAME)");
    for (const Example& each : examples()) {
        out.line("  {:22} {}", each.name, each.title);
        out.json["examples"].push_back({{"name", each.name}, {"title", each.title}});
    }
}

} // namespace

void runCatalog(const Arguments& arguments, Output& out) {
    listModels(out);
    const std::string only = arguments.has("model") ? catalog().model(arguments.text("model"))->id() : "";
    if (only.empty())
        out.line("\n{} presets; list a model's with --model ID.", presets().all().size());
    else
        out.text.clear();
    out.json["presets"] = Json::array();
    for (const Preset& preset : presets().all()) {
        if (preset.model == only)
            out.line("{:6} {}  {}", preset.gpu, preset.label(), preset.note);
        if (!arguments.has("json") || (!only.empty() && preset.model != only))
            continue;
        out.json["presets"].push_back({{"model", preset.model},
                                       {"task", taskNames[size_t(preset.task)]},
                                       {"target", preset.target->id},
                                       {"release", preset.release->tag},
                                       {"gpu", preset.gpu},
                                       {"gpus", preset.gpus},
                                       {"precision", precisionNames[size_t(preset.precision)]},
                                       {"variant", preset.variant},
                                       {"note", preset.note},
                                       {"source", preset.source},
                                       {"plan", savedForm(preset.plan())}});
    }
    out.json["problems"] = Json::array();
    for (const Strings* problems : {&catalog().problems(), &presets().problems()}) {
        for (const std::string& problem : *problems) {
            fmt::print(stderr, "meshplan-cli: left out: {}\n", problem);
            out.json["problems"].push_back(problem);
        }
    }
}

} // namespace meshplan::cli
