#include "app/cli/verbs.h"

#include "model/base/template.h"
#include "model/plan/fields.h"

namespace meshplan::cli {

const std::vector<Verb>& verbs() {
    constexpr Option json{"json", "", "print one JSON object"};
    constexpr Option cluster{"cluster", "NAME_OR_FILE", "the cluster's profile"};
    constexpr Option hostKey{"accept-host-key", "FINGERPRINT", "trust an unknown host that has this key"};
    constexpr Option pin{.name = "pin",
                         .value = "KEY=VALUE",
                         .help = "keep a setting; numbers also take 2,4 or 2..8, and KEY<=N or KEY>=N",
                         .repeats = true};
    constexpr Option force{"force", "", "submit a plan that is predicted not to fit"};
    constexpr Option testOnly{"test-only", "", "run the checks and queue nothing"};
    constexpr Option adopt{.name = "adopt-checkpoints",
                           .help = "continue from checkpoints that have no record of their training",
                           .excludes = "top"};
    static const std::vector<Verb> all{
        {"new",
         "[PLAN]",
         "Print a plan file, starting from the recommended preset",
         "new --model llama3-70b --gpu h100 --gpus 64 > plan.yaml",
         runNew,
         {json,
          cluster,
          {"example", "NAME", "start from one of the examples that catalog lists"},
          {.name = "from-run", .value = "RUN", .help = "fine-tune what this run has trained", .excludes = "example"}}},
        {"import",
         "FILE",
         "Print the plan of a Megatron-LM script, command line or log, or of Bridge's run_config.yaml",
         "import pretrain.sh --var DATA=/data/text --gpu h100 > plan.yaml",
         runImport,
         {json,
          {"cluster", "NAME",
           "the cluster that a log comes from; its step times then calibrate that cluster's estimates"},
          {"var", "NAME=VALUE", "a variable that the script does not set; 1 is its first argument", true}}},
        {"catalog",
         "",
         "List the models, GPUs, presets and examples",
         "catalog --model llama3-8b",
         runCatalog,
         {json, {"model", "ID", "list this model's presets"}},
         false},
        {"check",
         "[PLAN]",
         "Say whether the job will start and fit, and how to fix it",
         "check plan.yaml --vp 3",
         runCheck,
         {json, cluster}},
        {"estimate",
         "[PLAN]",
         "Estimate memory for each stage, and the step time",
         "estimate plan.yaml --token-budget 1e12",
         runEstimate,
         {json, cluster},
         true,
         ProfileUse::Cost},
        {"layout",
         "[PLAN]",
         "Show the rank groups, each stage's layers and the schedule",
         "layout plan.yaml",
         runLayout,
         {json, cluster}},
        {"search",
         "[PLAN]",
         "Find the fastest layouts that fit",
         "search plan.yaml --top 5 --pin 'tp<=4'",
         runSearch,
         {json,
          cluster,
          pin,
          {.name = "top", .value = "N", .help = "how many to list (10)", .excludes = "scaling"},
          {"scaling", "", "the best layout at each GPU count instead"},
          {"exhaustive", "", "estimate even what cannot place"}}},
        {"render",
         "[PLAN]",
         "Write the job's files",
         "render plan.yaml --out job",
         runRender,
         {json, cluster, {"out", "DIR", "the folder to write"}},
         true,
         ProfileUse::Job},
        {"submit",
         "[PLAN]",
         "Queue the job on a cluster",
         "submit plan.yaml --cluster mine",
         runSubmit,
         {json,
          cluster,
          hostKey,
          force,
          testOnly,
          adopt,
          {"top", "N", "submit the search's N best layouts as short benchmarks"},
          {.name = pin.name, .value = pin.value, .help = pin.help, .repeats = true, .needs = "top"}},
         true,
         ProfileUse::Submission},
        {"resume",
         "RUN",
         "Continue a run from its last checkpoint",
         "resume 4711 --time-limit 8h",
         runResume,
         {json, cluster, hostKey, force, testOnly, adopt},
         true,
         ProfileUse::Submission},
        {"export",
         "RUN",
         "Convert a checkpoint of a run to Hugging Face's format",
         "export 4711 --step 2000",
         runExport,
         {json,
          cluster,
          hostKey,
          {"step", "N", "the checkpoint's step (the last)"},
          {"adapter", "", "write LoRA's adapter, not the merged model"}},
         false},
        {"runs",
         "[RUN]",
         "List the runs and their states; or explain one",
         "runs",
         runRuns,
         {json,
          cluster,
          {.name = hostKey.name, .value = hostKey.value, .help = hostKey.help, .excludes = "plan"},
          {"plan", "", "print the plan that RUN ran"}},
         false},
        {"logs",
         "RUN",
         "Print a run's log",
         "logs 4711 --follow",
         runLogs,
         {json,
          cluster,
          hostKey,
          {.name = "follow", .help = "go on until the run ends", .excludes = "head"},
          {"step", "NAME", "the log of this job of the run"},
          {"head", "KIB", "this much of each log's start"},
          {.name = "tail", .value = "KIB", .help = "this much of each log's end (1024)", .excludes = "head"}},
         false},
        {"diagnose",
         "FILE",
         "Say why the job of any log failed",
         "diagnose slurm-4711.out",
         runDiagnose,
         {json},
         false},
        {"cancel", "RUN", "Cancel all jobs of a run", "cancel 4711", runCancel, {json, cluster, hostKey}, false},
        {"probe",
         "",
         "Test the connection, and read the cluster's limits",
         "probe --host login.example.org --save mine",
         runProbe,
         {json, cluster, hostKey, {"save", "NAME_OR_FILE", "write the filled profile"}},
         true,
         ProfileUse::Probe},
        {"secret",
         "NAME",
         "Store a token on the cluster, from standard input",
         "secret HF_TOKEN --cluster mine",
         runSecret,
         {json, cluster, hostKey},
         false},
        {"calibrate",
         "[PLAN]",
         "Show or change which runs calibrate a cluster's estimates",
         "calibrate plan.yaml --cluster mine --log old.log",
         runCalibrate,
         {json,
          cluster,
          {"log", "FILE", "import the log of an earlier job of PLAN", true},
          {"step-seconds", "S", "record that a step of PLAN took this long there"},
          {"use", "RUN", "let this run calibrate", true},
          {"drop", "RUN", "stop this run, or all, from calibrating", true}},
         true,
         ProfileUse::Calibration},
        {"measure",
         "",
         "Queue a short job that times a cluster's GPUs, links and storage",
         "measure --cluster mine",
         runMeasure,
         {json,
          cluster,
          hostKey,
          {"nodes", "N", "1 or 2; one node leaves the network unmeasured (2)"},
          {"gpus-per-node", "N", "use this many GPUs of each node (all)"}},
         false},
        {"reference",
         "TOPIC",
         "Print schema (JSON Schema of plans), plan, profile, nemo or completion",
         "reference schema",
         runReference,
         {},
         false},
    };
    return all;
}

std::string helpText() {
    std::string text =
        "meshplan-cli plans large-model training jobs and submits them to Slurm.\n\n"
        "Usage: meshplan-cli VERB [PLAN] [--KEY VALUE ...] [--cluster NAME_OR_FILE] [--json]\n\nVerbs:\n";
    for (const Verb& verb : verbs())
        text += fmt::format("  {:10}  {}\n", verb.name, verb.summary);
    text +=
        "\nPLAN is a file, or - for standard input. Without one, the recommended preset for --model and --gpu is "
        "used.\n"
        "The keys of a plan or profile are flags, and so are those of Megatron-LM and of NeMo's performance scripts.\n"
        "One that the verb would ignore is an error.\n\nExamples:\n";
    const std::array firstSteps{"new", "check", "search", "submit"};
    for (const Verb& verb : verbs())
        if (std::ranges::contains(firstSteps, std::string_view(verb.name)))
            text += fmt::format("  meshplan-cli {}\n", verb.example);
    return text + "\nExit status: 0 fine; 1 the plan has an error or does not fit; 2 bad input or usage; 3 the cluster "
                  "failed.\n"
                  "meshplan-cli VERB --help tells more.\n";
}

std::string helpText(const Verb& verb) {
    std::string text = fmt::format("{}.\n\nUsage: meshplan-cli {} {}{}\n\n", verb.summary, verb.name, verb.operands,
                                   verb.takesKeys ? " [--KEY VALUE ...]" : "");
    for (const Option& option : verb.options)
        text += fmt::format("  {:32}{}\n", fmt::format("--{} {}", option.name, option.value), option.help);
    if (verb.takesKeys && verb.profileUse != ProfileUse::Probe) {
        Strings keys;
        for (const Field& field : planTable().fields())
            keys.push_back(flagOf(field.key));
        text += fmt::format("\nPlan keys ('meshplan-cli reference plan' explains them):\n{}\n", wrapped(keys, "  "));
    }
    return fmt::format("{}\nExample:\n  meshplan-cli {}\n", text, verb.example);
}

} // namespace meshplan::cli
