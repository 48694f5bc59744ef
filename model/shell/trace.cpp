#include "model/shell/trace.h"

#include "model/base/errors.h"
#include "model/shell/conditions.h"
#include "model/shell/tree.h"
#include "model/shell/unknown.h"

#include <fmt/ranges.h>

#include <utility>

namespace meshplan::shell {
namespace {

std::string joined(std::span<const std::string> words) {
    return fmt::to_string(fmt::join(words, " "));
}

/// What two branches agree on at the start of a variable, and then an unknown.
Strings merged(const std::string& name, const Strings& first, const Strings& second) {
    if (first == second)
        return first;
    const bool isText = first.size() == 1 && second.size() == 1;
    const Strings one = isText ? words(first.front(), " \t\n") : first;
    const Strings other = isText ? words(second.front(), " \t\n") : second;
    Strings common(one.begin(), std::ranges::mismatch(one, other).in1);
    common.push_back(unknown("$" + name));
    return isText ? Strings{joined(common)} : common;
}

class Tracer {
public:
    explicit Tracer(Variables variables) : m_variables(std::move(variables)) {}

    Trace finish() { return std::move(m_trace); }

    void runScript(const std::string& script) {
        constexpr int mostScripts = 32;
        if (++m_scripts > mostScripts)
            throw InputError("the script holds more than {} other scripts", mostScripts);
        runAll(member(parse(script), "Stmts"));
    }

private:
    using Branch = std::function<void()>;

    Truth runAll(const Json& statements) {
        Truth last = true;
        for (const Json& statement : statements) {
            if (m_hasLeft)
                break;
            last = run(statement);
        }
        return last;
    }

    Truth run(const Json& statement) {
        constexpr int mostDepth = 100;
        if (++m_depth > mostDepth)
            throw InputError("the script's calls and branches are nested more than {} deep", mostDepth);
        m_expander.spend(256);
        const Truth truth = runCommand(member(statement, "Cmd"), statement);
        --m_depth;
        return statement.contains("Negated") ? negated(truth) : truth;
    }

    Truth runCommand(const Json& command, const Json& statement) {
        const std::string type = typeOf(command);
        if (type == "CallExpr")
            return call(command, hereDocumentOf(statement));
        if (type == "BinaryCmd")
            return runPair(command);
        if (type == "TestClause")
            return testExpression(member(command, "X"), m_expander, m_variables);
        if (type == "ArithmCmd")
            return isNonzero(m_expander.arithmetic(member(command, "X")));
        if (type == "Block" || type == "Subshell")
            return runAll(member(command, "Stmts"));
        if (type == "TimeClause")
            return run(member(command, "Stmt"));
        if (type == "DeclClause")
            assignAll(member(command, "Args"));
        else if (type == "IfClause")
            runIf(command);
        else if (type == "CaseClause")
            runCase(command, m_expander.text(member(command, "Word")), 0);
        else if (type == "ForClause" || type == "WhileClause")
            runLoop(command);
        else if (type == "FuncDecl")
            m_functions[plainText(member(command["Name"], "Value"))] = member(command, "Body");
        for (const Json& expression : member(command, "Exprs")) // of let
            m_expander.arithmetic(expression);
        return std::nullopt;
    }

    /// A branch that leaves the script has no say in what follows.
    void choose(Truth condition, const Branch& first, const Branch& second) {
        if (condition.has_value()) {
            (*condition ? first : second)();
            return;
        }
        for (const auto& [name, values] : m_variables)
            m_expander.spend(joined(values).size() / 8);
        Variables other = m_variables;
        first();
        const bool firstLeft = std::exchange(m_hasLeft, false);
        m_variables.swap(other);
        second();
        if (firstLeft)
            return;
        if (std::exchange(m_hasLeft, false)) {
            m_variables.swap(other);
            return;
        }
        for (const auto& entry : m_variables)
            other.try_emplace(entry.first);
        for (const auto& [name, values] : other)
            m_variables[name] = merged(name, values, m_variables[name]);
    }

    void runIf(const Json& clause) {
        const Json& otherwise = member(clause, "Else");
        choose(
            runAll(member(clause, "Cond")), [&] { runAll(member(clause, "Then")); },
            [&] {
                if (!otherwise.is_null())
                    runIf(otherwise);
            });
    }

    void runCase(const Json& clause, const std::string& word, size_t first) {
        constexpr size_t mostItems = 256;
        const Json& items = member(clause, "Items");
        if (items.size() > mostItems)
            throw InputError("a case may have up to {} branches", mostItems);
        if (first >= items.size())
            return;
        Truth isMatch = false;
        for (const Json& pattern : member(items[first], "Patterns"))
            isMatch = either(isMatch, matchesPattern(word, m_expander.text(pattern)));
        choose(isMatch, [&] { runAll(member(items[first], "Stmts")); }, [&] { runCase(clause, word, first + 1); });
    }

    Truth runPair(const Json& pair) {
        const std::string operation = plainText(member(pair, "Op"));
        const Truth first = run(member(pair, "X"));
        if (operation.starts_with('|') && operation != "||")
            return run(member(pair, "Y"));
        const bool needsBoth = operation == "&&";
        // A program such as cd or mkdir is taken to succeed.
        const bool isProgram = !first.has_value() && !isTest(member(pair, "X"));
        const Truth outcome = isProgram ? Truth(true) : first;
        Truth second;
        choose(needsBoth ? outcome : negated(outcome), [&] { second = run(member(pair, "Y")); }, [] {});
        return needsBoth ? both(first, second) : either(first, second);
    }

    bool isTest(const Json& statement) {
        const Json& command = member(statement, "Cmd");
        if (typeOf(command) == "BinaryCmd")
            return isTest(member(command, "X")) || isTest(member(command, "Y"));
        if (typeOf(command) != "CallExpr")
            return typeOf(command) == "TestClause" || typeOf(command) == "ArithmCmd";
        if (!command.contains("Args"))
            return false;
        const std::string name = m_expander.text(command["Args"][0]);
        return name == "[" || name == "test" || name == "grep" || name == "command" || isUnknown(name);
    }

    void runLoop(const Json& loop) {
        const Json& header = member(loop, "Loop");
        const auto body = [&] { runAll(member(loop, "Do")); };
        if (typeOf(header) == "WordIter") {
            for (const std::string& item : expandAll(member(header, "Items"))) {
                m_variables[plainText(member(header["Name"], "Value"))] = {item};
                body();
            }
            return;
        }
        // A loop over the arguments has nothing to do without any. Of other loops, nothing says how often they run.
        if (!matches(toJsonText(member(loop, "Cond")), R"x("Value":"(#|1|getopts)")x") || !m_variables["@"].empty())
            choose(std::nullopt, body, [] {});
    }

    Strings expandAll(const Json& wordNodes) {
        Strings all;
        for (const Json& word : wordNodes)
            std::ranges::move(m_expander.fields(word), std::back_inserter(all));
        return all;
    }

    void assignAll(const Json& assignments) {
        for (const Json& assignment : assignments) {
            if (assignment.contains("Name") && !assignment.contains("Naked"))
                assign(plainText(member(assignment["Name"], "Value")), assignment);
        }
    }

    void assign(const std::string& name, const Json& assignment) {
        const bool appends = assignment.contains("Append");
        Strings values = appends ? m_variables[name] : Strings();
        m_expander.spend(joined(values).size());
        if (assignment.contains("Index")) {
            values = {unknown("$" + name)};
        } else if (assignment.contains("Array")) {
            for (const Json& element : member(assignment["Array"], "Elems"))
                std::ranges::move(m_expander.fields(member(element, "Value")), std::back_inserter(values));
        } else {
            values.resize(std::max<size_t>(values.size(), 1));
            values.front() += m_expander.text(member(assignment, "Value"));
        }
        m_variables[name] = values;
    }

    std::string hereDocumentOf(const Json& statement) {
        for (const Json& redirection : member(statement, "Redirs")) {
            if (!redirection.contains("Hdoc"))
                continue;
            const Json& body = redirection["Hdoc"];
            const bool isLiteral = typeOf(redirection["Word"]["Parts"][0]) != "Lit";
            return isLiteral ? plainText(member(body["Parts"][0], "Value")) : m_expander.hereDocument(body);
        }
        return "";
    }

    std::string printedBy(const Json& statements) {
        if (statements.size() != 1)
            return unknown("$(...)");
        const Strings command = expandAll(member(member(statements[0], "Cmd"), "Args"));
        if (command.empty())
            return unknown("$(...)");
        if (command == Strings{"cat"})
            return std::string(trimmed(hereDocumentOf(statements[0])));
        if (command.front() == "echo")
            return joined(std::span(command).subspan(1));
        if (command.front() == "expr" && command.size() == 4)
            return calculate(command[1], command[2], command[3]);
        return unknown("$(" + command.front() + ")");
    }

    /// A command in quotes, or a here-document. Only what may start a training is looked into.
    void runInner(const std::string& script) {
        if (!matches(script, R"((?i)(\A|\s)--\w|\$\{?\w*(args|opt|cmd))"))
            return;
        const Variables outer = m_variables;
        runScript(script);
        m_variables = outer;
        m_hasLeft = false;
    }

    Truth call(const Json& command, const std::string& input) {
        assignAll(member(command, "Assigns"));
        const Strings words = expandAll(member(command, "Args"));
        if (words.empty())
            return true;
        const std::string& name = words.front();
        const std::span<const std::string> operands = std::span(words).subspan(1);
        if (name == "true" || name == ":" || name == "false")
            return name != "false";
        if (name == "test" || (name == "[" && !operands.empty()))
            return testWords(operands.first(operands.size() - (name == "[" ? 1 : 0)), m_variables);
        if (!runBuiltin(name, operands, input))
            runProgram(words, input);
        return std::nullopt;
    }

    bool runBuiltin(const std::string& name, std::span<const std::string> operands, const std::string& input) {
        if (const auto function = m_functions.find(name); function != m_functions.end()) {
            const Strings outer = std::exchange(m_variables["@"], {operands.begin(), operands.end()});
            run(Json(function->second));
            m_variables["@"] = outer;
            m_hasLeft = m_hasLeft && !std::exchange(m_hasReturned, false);
        } else if (name == "exit" || name == "return") {
            m_hasLeft = true;
            m_hasReturned = name == "return";
        } else if (name == "eval") {
            runScript(joined(operands));
        } else if (name == "read" && !operands.empty()) {
            m_variables[operands.back()] = {input.empty() ? unknown("$" + operands.back()) : input};
        } else if (name == "unset") {
            for (const std::string& variable : operands)
                m_variables[variable] = {};
        } else if (name == "shift" && !m_variables["@"].empty()) {
            m_variables["@"].erase(m_variables["@"].begin());
        } else if ((name == "source" || name == ".") && !operands.empty()) {
            m_trace.sourcedFiles.push_back(operands.front());
        } else {
            return name == "echo" || name == "printf";
        }
        return true;
    }

    void runProgram(const Strings& words, const std::string& input) {
        m_trace.commands.push_back(words);
        for (size_t i = 1; i < words.size(); ++i) {
            if (matches(words[i - 1], R"(\A(-[a-z]*c|--wrap)\z)") && !matches(joined(words), R"(python\S* -c)"))
                runInner(words[i]);
            else if (words[i].starts_with("--wrap="))
                runInner(words[i].substr(words[i].find('=') + 1));
        }
        if (matches(input, R"(\.py\b|--\w+-\w)") && !matches(input, R"((?im)^\s*(usage|import)\b)"))
            runInner(input);
    }

    Variables m_variables;
    Expander m_expander{m_variables, [this](const Json& statements) { return printedBy(statements); }};
    std::map<std::string, Json> m_functions;
    Trace m_trace;
    bool m_hasLeft = false;
    bool m_hasReturned = false; ///< and so has left only a function
    int m_depth = 0;
    int m_scripts = 0;
};

} // namespace

Trace trace(const std::string& script, Variables variables) {
    Tracer tracer(std::move(variables));
    tracer.runScript(script);
    return tracer.finish();
}

} // namespace meshplan::shell
