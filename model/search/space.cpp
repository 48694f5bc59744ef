#include "model/search/space.h"

#include "model/base/errors.h"
#include "model/base/numbers.h"
#include "model/plan/planfile.h"
#include "model/rules/rules.h"

namespace meshplan {
namespace {

constexpr int mostVp = 64;
constexpr int mostMicroBatch = 256;

bool isSearchedNumber(std::string_view key) {
    return planTable().at(key).searched == Searched::Number;
}

std::vector<std::pair<int, int>> pairsDividing(int gpus, const std::vector<int>& firsts,
                                               const std::vector<int>& seconds) {
    std::vector<std::pair<int, int>> pairs;
    for (const int first : firsts) {
        for (const int second : seconds) {
            if (gpus % (1LL * first * second) == 0)
                pairs.emplace_back(first, second);
        }
    }
    return pairs;
}

bool pinsSplit(const Pins& pins) {
    return std::ranges::any_of(splitKeys, [&](const char* key) { return pins.has(key); });
}

} // namespace

void Pins::add(std::string_view text) {
    const size_t sign = text.find_first_of("<>=");
    if (sign == std::string_view::npos || (text[sign] != '=' && text.substr(sign + 1, 1) != "="))
        throw InputError("a pin is KEY=VALUE, KEY<=NUMBER or KEY>=NUMBER, not '{}'", text);
    const std::string key = replaced(lowered(trimmed(text.substr(0, sign))), "-", "_");
    const std::string value(trimmed(text.substr(text.find('=', sign) + 1)));
    const Field& field = planTable().at(key);
    if (text[sign] == '=' && !(isSearchedNumber(key) && (value.contains(',') || value.contains(".."))))
        return fix(key, value);
    if (!isSearchedNumber(key))
        throw InputError("{} is not searched, so it can only be pinned to one value", key);
    const auto number = [&](const std::string& digits) {
        return within(key, [&] { return field.coerce(digits.empty() ? "nothing" : digits).get<int>(); });
    };
    if (text[sign] != '=') {
        // Two bounds on one key narrow each other.
        auto range = m_ranges.find(key);
        if (range == m_ranges.end())
            range = m_ranges.emplace(key, std::pair(0, maxGpus));
        auto& [lowest, highest] = range->second;
        if (text[sign] == '<')
            highest = number(value);
        else
            lowest = number(value);
        return;
    }
    for (const std::string& item : words(value, ",")) {
        const size_t dots = item.find("..");
        m_ranges.emplace(key, std::pair(number(item.substr(0, dots)),
                                        number(dots == std::string::npos ? item : item.substr(dots + 2))));
    }
}

void Pins::fix(const std::string& key, const Json& value) {
    m_values[key] = within(key, [&] { return planTable().at(key).coerce(value); });
    if (isSearchedNumber(key) && m_values[key].is_number()) {
        m_ranges.erase(key);
        m_ranges.emplace(key, std::pair<int, int>(m_values[key], m_values[key]));
    }
}

bool Pins::allows(const std::string& key, int value) const {
    const auto [first, last] = m_ranges.equal_range(key);
    return first == last || std::any_of(first, last, [&](const auto& range) {
               return value >= range.second.first && value <= range.second.second;
           });
}

void Shape::applyTo(Plan& plan) const {
    plan.tp = tp;
    plan.cp = cp;
    plan.ep = ep;
    if (plan.architecture().experts > 0)
        plan.givenEtp = etp;
    plan.microBatch = microBatch;
    plan.fsdp = fsdp;
}

void Cut::applyTo(Plan& plan) const {
    static const LayoutString balanced("auto");
    plan.vp = vp;
    if (way == Way::Pinned)
        return;
    plan.embeddingInSplit = plan.lossInSplit = way == Way::CountEnds;
    if (plan.layout.isAuto() != (way == Way::Balanced))
        plan.layout = way == Way::Balanced ? balanced : LayoutString();
}

Space::Space(const Plan& plan, const Pins& pins) : start(plan) {
    start.givenGlobalBatch = int(std::min<long long>(plan.globalBatch(), 1 << 30));
    Json cleared = Json::object();
    for (const Field& field : planTable().fields()) {
        if (field.searched != Searched::No)
            cleared[std::string(field.key)] = nullptr;
    }
    cleared.update(pins.values());
    start = changed(start, cleared);
    // Packing follows the micro batch unless it is given, and it decides what a step trains on, so it is kept.
    if (resolve(start).data.isPacked && !start.givenPackedSequences && plan.microBatch > 1)
        start.givenPackedSequences = false;
    listShapes(pins);
    listCuts(pins);
    listRecompute(pins);
}

void Space::listShapes(const Pins& pins) {
    const bool routed = start.architecture().experts > 0;
    const int gpus = start.gpus();
    // The values of one size that the model allows, whatever the others are.
    const auto allowed = [&](const std::string& key, auto member) {
        std::vector<int> sizes = divisors(gpus);
        std::erase_if(sizes, [&](int size) {
            Plan probe{.model = start.model,
                       .target = start.target,
                       .givenRelease = start.givenRelease,
                       .gpu = start.gpu,
                       .givenGpus = gpus,
                       .givenEtp = 1,
                       .givenSeqLen = start.seqLen(),
                       .givenSequenceParallel = start.givenSequenceParallel,
                       .cpComm = start.cpComm};
            probe.*member = size;
            return !pins.allows(key, size) || countLayoutErrors(resolve(probe)) > 0;
        });
        return sizes;
    };
    const std::vector<int> tps = allowed("tp", &Plan::tp);
    const std::vector<int> cps = allowed("cp", &Plan::cp);
    const std::vector<int> eps = allowed("ep", &Plan::ep);
    const std::vector<int> etps = routed ? allowed("etp", &Plan::givenEtp) : std::vector{1};
    const auto expertSizes = pairsDividing(gpus, eps, etps);
    std::vector<int> microBatches = divisors(start.globalBatch());
    const int largest = resolve(start).data.isPacked ? 1 : mostMicroBatch;
    std::erase_if(microBatches, [&](int size) {
        return pins.has("micro_batch") ? !pins.allows("micro_batch", size) : size > largest;
    });
    const std::vector<bool> sharding = pins.has("fsdp") ? std::vector{start.fsdp} : std::vector{false, true};
    for (const auto& [tp, cp] : pairsDividing(gpus, tps, cps)) {
        for (const auto& [ep, etp] : expertSizes) {
            for (const int microBatch : microBatches) {
                for (const bool fsdp : sharding)
                    shapes.push_back({tp, cp, ep, etp, microBatch, fsdp});
            }
        }
    }
}

void Space::listCuts(const Pins& pins) {
    using enum Cut::Way;
    const int slots = start.architecture().layers + 2;
    const std::vector<Cut::Way> ways = pinsSplit(pins) ? std::vector{Pinned} : std::vector{Even, CountEnds, Balanced};
    Resolved probe = resolve(start);
    for (const int pp : divisors(start.gpus())) {
        if (!pins.allows("pp", pp) || pp > slots)
            continue;
        probe.pp = pp;
        for (int vp = 1; vp * pp <= slots && (vp <= mostVp || pins.has("vp")); ++vp) {
            std::vector<Cut> found;
            for (const Cut::Way way : ways) {
                Cut cut{.vp = vp, .way = way};
                cut.applyTo(probe);
                Findings findings;
                checkStages(probe, findings);
                if (!pins.allows("vp", vp) || findings.errors() > 0 || !cut.split.assign(probe))
                    continue;
                const auto same = [&](const Cut& other) {
                    return std::ranges::equal(cut.split.chunks(), other.split.chunks(), {}, &Chunk::layers,
                                              &Chunk::layers);
                };
                cut.deepestChunk = std::ranges::max(cut.split.chunks(), {}, &Chunk::layers).layers;
                if (std::ranges::none_of(found, same))
                    found.push_back(std::move(cut));
            }
            std::ranges::move(found, std::back_inserter(cuts[pp]));
        }
    }
}

void Space::listRecompute(const Pins& pins) {
    const Architecture& architecture = start.architecture();
    while (leastRecomputeLayers < architecture.layers && !pins.allows("recompute_layers", leastRecomputeLayers))
        ++leastRecomputeLayers;
    mostRecomputeLayers = leastRecomputeLayers;
    while (start.canRecomputeLayers() && mostRecomputeLayers < architecture.layers &&
           pins.allows("recompute_layers", mostRecomputeLayers + 1))
        ++mostRecomputeLayers;
    if (pins.values().contains("recompute_layers"))
        leastRecomputeLayers = mostRecomputeLayers = start.recomputeLayers;
    moduleSets = {start.recomputeModules};
    if (pins.has("recompute_modules") || leastRecomputeLayers > 0)
        return;
    // core_attn is left out: with a fused attention kernel it saves nothing.
    std::vector<Strings> feedForward{{}};
    if (start.model->has(Mlp))
        feedForward.push_back({"mlp"});
    if (start.model->has(Moe))
        feedForward.insert(feedForward.end(),
                           {{"moe_act"}, start.model->has(Mlp) ? Strings{"mlp", "moe"} : Strings{"moe"}});
    std::vector<Strings> cheap{{}};
    if (start.model->has(Moe) || architecture.mla)
        cheap.push_back({"layernorm"});
    if (architecture.mla)
        cheap.insert(cheap.end(), {{"mla_up_proj"}, {"mla_up_proj", "layernorm"}});
    for (const Strings& large : feedForward) {
        for (Strings names : cheap) {
            names.insert(names.end(), large.begin(), large.end());
            if (!names.empty())
                moduleSets.emplace_back(names);
        }
    }
}

} // namespace meshplan
