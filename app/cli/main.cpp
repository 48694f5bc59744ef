#include "app/cli/verbs.h"
#include "model/base/errors.h"

#include <csignal>
#include <iostream>

using namespace meshplan;
using namespace meshplan::cli;

namespace {

void run(const Strings& words, Output& out) {
    const auto has = [&](const char* word) { return std::ranges::find(words, word) != words.end(); };
    if (words.empty())
        throw InputError("name a verb.\n\n{}", helpText());
    const std::string& name = words.front() == "help" && words.size() > 1 ? words[1] : words.front();
    const auto verb = std::ranges::find(verbs(), name, &Verb::name);
    if (name == "--version") {
        if (words.size() > 1)
            throw InputError("--version takes nothing after it");
        out.line("meshplan-cli {}", MESHPLAN_VERSION);
    } else if (words.front() == "help" || has("--help") || has("-h")) {
        out.text = verb == verbs().end() ? helpText() : helpText(*verb);
    } else if (verb != verbs().end()) {
        const Arguments arguments({words.begin() + 1, words.end()}, verb->options, verb->takesKeys);
        requireAllUsed(*verb, arguments);
        verb->run(arguments, out);
    } else {
        std::vector<std::string_view> names;
        std::ranges::transform(verbs(), std::back_inserter(names), &Verb::name);
        throw InputError("unknown verb '{}'.{} See meshplan-cli --help.", name, suggestion(name, names));
    }
}

void fail(Output& out, Status status, const std::string& message) {
    std::cerr << "meshplan-cli: " << message << '\n';
    out.status = status;
    out.json["error"] = message;
}

} // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): only running out of memory while reporting an error
int main(int argc, char** argv) {
    std::signal(SIGPIPE, SIG_IGN); // a dropped link is an error to report
    const Strings words(argv + 1, argv + argc);
    Output out;
    try {
        run(words, out);
    } catch (const ClusterError& error) {
        fail(out, ClusterFailed, error.what());
    } catch (const Failure& error) {
        fail(out, BadInput, error.what());
    } catch (const std::filesystem::filesystem_error& error) {
        fail(out, BadInput, error.what());
    } catch (const std::exception& error) {
        fail(out, InternalError, fmt::format("this is a bug in meshplan; please report it: {}", error.what()));
    }
    if (std::ranges::find(words, "--json") == words.end())
        std::cout << out.text;
    else
        std::cout << (out.jsonText.empty() ? toJsonText(out.json) : out.jsonText) << '\n';
    if (!std::cout.flush() && errno != EPIPE) {
        std::perror("meshplan-cli: cannot write the output");
        return BadInput;
    }
    return out.status;
}
