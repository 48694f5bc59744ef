#pragma once

#include <string>
#include <vector>

namespace meshplan {

/// The value of `pipeline_layout`: absent, `auto`, or Megatron's string, which is parsed once.
class LayoutString {
public:
    static constexpr size_t maxLength = 16384; ///< once its repetitions are spelled out

    struct Stage {
        int embeddings = 0;
        int layers = 0;
        int mtp = 0;
        int losses = 0;
    };

    LayoutString() = default;
    /// Throws an InputError for bad syntax. Whether the layout suits a plan is for the rules to say.
    explicit LayoutString(std::string text);

    [[nodiscard]] const std::string& text() const { return m_text; }
    [[nodiscard]] bool isSet() const { return !m_text.empty(); }
    [[nodiscard]] bool isAuto() const { return isSet() && m_stages.empty(); }
    [[nodiscard]] bool isExplicit() const { return !m_stages.empty(); }

    [[nodiscard]] const std::vector<Stage>& stages() const { return m_stages; }
    [[nodiscard]] const Stage& total() const { return m_total; }
    /// It starts with its only E and ends with its only L.
    [[nodiscard]] bool isFramed() const { return m_framed; }
    [[nodiscard]] bool hasLayerAfterMtp() const { return m_layerAfterMtp; }

private:
    std::string m_text;
    std::vector<Stage> m_stages;
    Stage m_total;
    bool m_framed = false;
    bool m_layerAfterMtp = false;
};

} // namespace meshplan
