#pragma once

#include "model/base/errors.h"
#include "model/base/files.h"
#include "model/base/text.h"
#include "tests/reference/reference.h"

#include <QTest>

#include <functional>
#include <set>

namespace meshplan::test {

/// Adds a Qt Test class to this program: `const Suite<RulesTest> rules("rules");`
struct AnySuite {
    AnySuite(const char* name, QObject* (*make)()) noexcept;
};

template <typename Test>
struct Suite : AnySuite {
    explicit Suite(const char* name) noexcept : AnySuite(name, make) {}
    static QObject* make() { return new Test; }
};

/// Gives the process a home, settings and history of its own, so that no test touches the user's.
void isolate();
/// Runs the class that the first argument names, with Qt Test's own arguments after it.
int runSuite(int argc, char** argv);

/// A new, empty folder that is removed when the program ends.
Path scratch();
Path writeFile(const Path& path, std::string_view text);

struct Ran {
    int status = 0;
    std::string output;
    std::string errors;
    [[nodiscard]] Json json() const { return fromJsonText(output); }
    [[nodiscard]] std::string all() const { return output + errors; }
};

/// In bash, where meshplan-cli is on the PATH.
Ran shell(const std::string& script, const Path& folder = {});
Ran cli(const std::string& arguments);

/// The message of what `work` throws; empty if it throws nothing.
std::string refusal(const std::function<void()>& work);

/// What differs between `text` and a file of the repository; empty if nothing does. MESHPLAN_UPDATE=1 rewrites it.
std::string differenceFrom(const std::string& file, const std::string& text);

/// What QCOMPARE does with a Json value.
bool compareJson(const Json& found, const Json& expected, const char* foundCode, const char* expectedCode,
                 const char* file, int line);

} // namespace meshplan::test

/// QVERIFY2 with a message in fmt's notation.
#define EXPECT(condition, ...) QVERIFY2(condition, fmt::format(__VA_ARGS__).c_str())
/// QCOMPARE cannot take a Json value, which converts to anything.
#define EXPECT_JSON(found, expected)                                                                                   \
    do {                                                                                                               \
        if (!meshplan::test::compareJson(found, expected, #found, #expected, __FILE__, __LINE__))                      \
            return;                                                                                                    \
    } while (false)
#define EXPECT_TEXT(text, part)                                                                                        \
    do {                                                                                                               \
        const std::string& wholeText = text;                                                                           \
        EXPECT(wholeText.contains(part), "'{}' is not in: {}", part, wholeText.substr(0, 3000));                       \
    } while (false)

namespace QTest {
template <>
inline char* toString(const std::string& text) {
    return qstrdup(text.c_str());
}
} // namespace QTest
