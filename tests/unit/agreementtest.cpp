#include "model/advise/presets.h"
#include "model/cluster/slurm/jobfolder.h"
#include "model/estimate/estimate.h"
#include "model/plan/formatone.h"
#include "model/plan/overrides.h"
#include "model/plan/planfile.h"
#include "model/rules/rules.h"
#include "tests/support/harness.h"
#include "tests/support/random.h"

namespace meshplan::test {

/// Rules, estimate and job tell one story, whichever key changes.
class AgreementTest : public QObject {
    Q_OBJECT

    /// What the job runs, without the copy of the plan.
    static std::string jobOf(const Plan& plan,
                             std::string_view names = R"(\.sbatch|\.sh|flags\.txt|(train|import|prepare)\.py)") {
        std::string text;
        for (const JobFile& file : renderJob(plan, {})) {
            if (matches(file.name, names))
                text += file.text;
        }
        return text;
    }

    static Json figuresOf(const Plan& plan) {
        const Estimate figures = estimate(plan).value();
        return {figures.seconds, figures.fullest().bytes};
    }

    static std::vector<Json> otherValues(const Field& field, const Plan& plan) {
        static const Json special = {{"model", "llama31-8b"},
                                     {"gpu", "gb200"},
                                     {"gpus", 64},
                                     {"pipeline_layout", "auto"},
                                     {"data", "/other/text"},
                                     {"data_split", "8,1,1"},
                                     {"seeds", {7}},
                                     {"keep_checkpoints", 3},
                                     {"after_jobs", {12}},
                                     {"release", "25.11"},
                                     {"overrides", {{"optim.lr", 1}}},
                                     {"gpus_per_node", 4},
                                     {"seq_len", 1024},
                                     {"token_budget", 1e9},
                                     {"global_batch", 512}};
        const Json now = planTable().effective(plan, field.key);
        if (special.contains(field.key))
            return {special[std::string(field.key)]};
        if (field.kind == Kind::Flag)
            return {Json(now != true)};
        if (field.kind == Kind::Integer)
            return {Json(now == 2 ? 4 : 2)};
        if (field.kind == Kind::Real)
            return {Json(0.125)};
        if (field.choices.empty())
            return {Json("/some/text")};
        return {field.choices.begin(), field.choices.end()};
    }

    /// Calls `visit` with each plan that differs from `plan` in one key.
    static void forEachChange(const Plan& plan, const std::function<void(const Field&, const Plan&)>& visit) {
        for (const Field& field : planTable().fields()) {
            if (field.key == "version")
                continue;
            for (const Json& value : otherValues(field, plan)) {
                const Plan other = changed(plan, Json::object({{std::string(field.key), value}}));
                if (planTable().effective(other, field.key) != planTable().effective(plan, field.key))
                    visit(field, other);
            }
        }
    }

    static std::vector<Plan> plansOfEveryKind() {
        std::vector<Plan> plans;
        for (const Target& target : targets()) {
            for (const char* keys :
                 {"{model: llama3-8b}", "{model: qwen3-30b-a3b, tp: 2, pp: 2, cp: 2, ep: 2, data: /d/text}",
                  "{model: llama3-8b, task: lora, precision: fp8-cs}", "{model: llama3-8b, fsdp: true}",
                  "{model: llama3-8b, cuda_graphs: true}", "{model: llama3-8b, task: sft, data: /d/examples}"}) {
                const Json common = {
                    {"gpu", "h100"}, {"gpus", 32}, {"global_batch", 256}, {"name", "fixed"}, {"target", target.id}};
                if (const Plan plan = changed(changed({}, common), parseYaml(keys).value); countErrors(plan, {}) == 0)
                    plans.push_back(plan);
            }
        }
        return plans;
    }

    /// "cfg.model.num_layers" and the like, with the line that assigns each.
    static std::map<std::string, std::string> assignmentsOf(const Plan& plan) {
        std::map<std::string, std::string> aliases;
        std::map<std::string, std::string> assignments;
        for (const std::string& line : split(jobOf(plan, R"(train\.py)"), '\n')) {
            if (!matches(line, R"(\A[\w.]+ = )"))
                continue;
            const Strings sides = words(line.substr(0, line.find_first_of("(#\"")), "=");
            const auto spelledOut = [&](const std::string& path) {
                const std::string first = path.substr(0, path.find('.'));
                return aliases.contains(first) ? aliases.at(first) + path.substr(first.size()) : path;
            };
            if (!sides.front().contains('.') && matches(line, R"(\A\w+ = \w+\.[\w.]+\z)"))
                aliases[sides.front()] = spelledOut(sides.back());
            else if (sides.front().contains('.'))
                assignments[spelledOut(sides.front())] = line;
        }
        return assignments;
    }

private slots:
    /// The GPU's type is the cluster's, and so in no job.
    void aSettingThatMovesTheEstimateMovesTheJob() {
        Random random(31);
        int moved = 0;
        for (int round = 0; round < 60; ++round) {
            const Plan start = round % 2 == 0 ? random.validPlan()
                                              : presets().all()[random.upTo(int(presets().all().size()) - 1)].plan();
            const Plan plan = changed(start, {{"name", "fixed"}});
            const Json figures = figuresOf(plan);
            const std::string job = jobOf(plan);
            forEachChange(plan, [&](const Field& field, const Plan& other) {
                if (field.key == "gpu" || countErrors(other, {}) > 0 || figuresOf(other) == figures)
                    return;
                ++moved;
                EXPECT(jobOf(other) != job, "{} moves only the estimate of {}", field.key,
                       toJsonText(savedForm(other)));
            });
        }
        QCOMPARE_GT(moved, 1000);
    }

    void everySettingReachesTheJobOrGetsAnIssueOfItsOwn() {
        for (const Plan& plan : plansOfEveryKind()) {
            const std::string job = jobOf(plan);
            const std::vector<Issue> before = findIssues(plan, {});
            forEachChange(plan, [&](const Field& field, const Plan& other) {
                const auto isNews = [&](const Issue& issue) {
                    const bool namesKey = std::ranges::contains(issue.fields, field.key);
                    return (namesKey || issue.severity == Severity::Error) &&
                           !std::ranges::contains(before, issue.message, &Issue::message);
                };
                const bool isAlreadySo =
                    (field.key == "pipeline_layout" && plan.pp == 1) ||
                    (field.key == "cuda_graph_impl" && resolve(other).graphs.impl == resolve(plan).graphs.impl);
                const bool isForEstimate =
                    (field.key == "token_budget" && plan.isBenchmark()) || field.key == "budget_sets_steps";
                const bool isDefault =
                    planTable().effective(other, field.key) == planTable().effective(plan, field.key) &&
                    field.role != Role::Layout;
                const bool isOfFormatOne =
                    plan.isBenchmark() && defaultsOfFormatOne(plan).value(field.key, Json()) == field.get(&other);
                const bool isExempt = isAlreadySo || isForEstimate || isDefault || isOfFormatOne;
                EXPECT(isExempt || std::ranges::any_of(findIssues(other, {}), isNews) || jobOf(other) != job,
                       "{} is lost in {}", field.key, toJsonText(savedForm(other)));
            });
        }
    }

    /// So a new key has to list the attributes that it governs, and stored overrides of them then migrate.
    void whatAKeyWritesCannotBeOverridden() {
        // These go along with a key, but an override of them contradicts neither it nor the estimate.
        const std::string companions = readText(sourcePath("tests/data/companion-attributes.txt"));
        std::set<std::string> ungoverned;
        for (const Plan& plan : plansOfEveryKind()) {
            const auto before = assignmentsOf(plan);
            forEachChange(plan, [&](const Field& field, const Plan& other) {
                if (field.role == Role::Setup || field.key == "overrides" || !other.unsettled.empty() ||
                    countErrors(other, {}) > 0)
                    return;
                for (const auto& [attribute, line] : assignmentsOf(other)) {
                    const bool isWritten = !before.contains(attribute) || before.at(attribute) != line;
                    if (isWritten && keyGoverning(other, attribute) == nullptr &&
                        !companions.contains("\n" + attribute + "\n"))
                        ungoverned.insert(attribute);
                }
            });
        }
        for (const std::string& attribute : ungoverned)
            QTest::qFail(("no key governs " + attribute).c_str(), __FILE__, __LINE__);
    }
};

const Suite<AgreementTest> agreementSuite("agreement");

} // namespace meshplan::test

#include "agreementtest.moc"
