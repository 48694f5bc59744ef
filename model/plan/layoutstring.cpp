#include "model/plan/layoutstring.h"

#include "model/base/errors.h"
#include "model/base/text.h"

#include <utility>

namespace meshplan {
namespace {

/// Spells out `t*4` and `(tt|)*3`.
std::string expand(std::string_view text) {
    constexpr size_t none = std::string::npos;
    std::string letters;
    size_t groupStart = none;
    size_t unitStart = none; // what a following * repeats
    for (size_t i = 0; i < text.size(); ++i) {
        const char c = text[i];
        if (std::string_view("EtmL|").contains(c)) {
            unitStart = letters.size();
            letters += c;
        } else if (c == '(' && groupStart == none) {
            groupStart = letters.size();
            unitStart = none;
        } else if (c == ')' && groupStart != none) {
            unitStart = std::exchange(groupStart, none);
        } else if (c == '*' && unitStart != none) {
            const size_t end = std::min(text.find_first_not_of("0123456789", i + 1), text.size());
            if (end == i + 1)
                throw InputError("the * at position {} needs a count", i + 1);
            const size_t times =
                std::min(toNumber<size_t>(text.substr(i + 1, end - i - 1)).value_or(none), LayoutString::maxLength + 1);
            const std::string unit = letters.substr(unitStart);
            letters.resize(std::exchange(unitStart, none));
            for (size_t n = 0; n < times && !unit.empty() && letters.size() <= LayoutString::maxLength; ++n)
                letters += unit;
            i = end - 1;
        } else if (c != ',' && c != ' ') {
            throw InputError("position {} is out of place; a layout is 'auto', or E, t, m, L and | with repetitions "
                             "such as t*4 and (tt|)*3",
                             i + 1);
        }
        if (letters.size() > LayoutString::maxLength)
            throw InputError("it expands to more than the limit of {} letters", LayoutString::maxLength);
    }
    if (groupStart != none)
        throw InputError("a bracket is not closed");
    return letters;
}

void count(LayoutString::Stage& stage, char letter) {
    stage.embeddings += letter == 'E' ? 1 : 0;
    stage.layers += letter == 't' ? 1 : 0;
    stage.mtp += letter == 'm' ? 1 : 0;
    stage.losses += letter == 'L' ? 1 : 0;
}

} // namespace

LayoutString::LayoutString(std::string text) : m_text(std::move(text)) {
    if (lowered(trimmed(m_text)) == "auto")
        m_text = "auto";
    if (m_text.empty() || m_text == "auto")
        return;
    const std::string letters = expand(m_text);
    m_stages.emplace_back();
    for (const char letter : letters) {
        if (letter == '|')
            m_stages.emplace_back();
        m_layerAfterMtp = m_layerAfterMtp || (letter == 't' && m_total.mtp > 0);
        count(m_stages.back(), letter);
        count(m_total, letter);
    }
    m_framed = letters.starts_with('E') && letters.ends_with('L') && m_total.embeddings == 1 && m_total.losses == 1;
}

} // namespace meshplan
