#include "tests/support/random.h"

#include "model/catalog/catalog.h"
#include "model/plan/planfile.h"
#include "model/rules/rules.h"

namespace meshplan::test {

Plan Random::plan() {
    const ModelPtr model = catalog().models()[upTo(int(catalog().models().size()) - 1)];
    const bool routed = model->architecture().experts > 0;
    const int pp = of({1, 1, 2, 4, 8});
    return changed({}, {{"model", model->id()},
                        {"task", of({"pretrain", "pretrain", "sft", "lora"})},
                        {"target", of({"nemo2", "bridge", "megatron"})},
                        {"gpu", of({"h100", "b200", "gb200", "a100"})},
                        {"gpus", of({8, 16, 64, 96, 256})},
                        {"precision", of({"bf16", "bf16", "fp8-cs", "fp8-ds"})},
                        {"tp", of({1, 2, 4, 8})},
                        {"pp", pp},
                        {"vp", pp > 1 ? of({1, 1, 2}) : 1},
                        {"cp", of({1, 1, 2})},
                        {"ep", routed ? of({1, 2, 8}) : 1},
                        {"etp", routed ? of({Json(), Json(1)}) : Json()},
                        {"seq_len", of({2048, 4096, 8192})},
                        {"micro_batch", of({1, 1, 2})},
                        {"global_batch", of({192, 256, 768})},
                        {"pipeline_layout", of({Json(), Json("auto")})},
                        {"fsdp", upTo(5) == 0},
                        {"recompute_layers", of({0, 0, 0, 1})}});
}

Plan Random::validPlan() {
    for (;;)
        if (Plan candidate = plan(); countErrors(candidate, {}) == 0)
            return candidate;
}

std::string Random::awkwardText() {
    std::string text = "x";
    for (int count = 1 + upTo(6); count > 0; --count)
        text += of({" ", "'",     "\"", "$HOME", "$(touch ran)", "`touch ran`", "\\",  "\n", "#", "; ", "&", "*",
                    "é", "{{x}}", "%j", "!",     ": ",           "\t",          "'''", "--", "a"});
    return text + "x";
}

} // namespace meshplan::test
