#include "model/blocks/constants.h"

#include "model/base/files.h"
#include "model/base/json.h"

namespace meshplan {

const Constants& builtInConstants() {
    static const Constants constants = [] {
        Constants values;
        const Json file = fromJsonText(resource("catalog/constants.json"));
        for (const auto& [name, entry] : file.items())
            values[name] = entry.at("value");
        return values;
    }();
    return constants;
}

} // namespace meshplan
