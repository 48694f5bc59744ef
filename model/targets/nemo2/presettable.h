#pragma once

// Preset tables in the format of NeMo's scripts/performance/recommended_model_configs.

#include "model/base/csv.h"
#include "model/base/files.h"
#include "model/base/json.h"

namespace meshplan::nemo2 {

class PresetTable {
public:
    struct Keys {
        Json identity; ///< model, task, GPU and precision
        Json sizes;
    };

    /// Throws an InputError that names the file, if it has no usable header.
    explicit PresetTable(Path file);

    [[nodiscard]] size_t rowCount() const { return m_rows.size(); }
    /// The plan keys of one row below the header. Throws an InputError for a bad row.
    [[nodiscard]] Keys keysOfRow(size_t index) const;

private:
    Path m_file;
    Strings m_header;
    Rows m_rows;
};

} // namespace meshplan::nemo2
