#include "model/advise/examples.h"

#include "model/base/errors.h"
#include "model/plan/planfile.h"

namespace meshplan {

Plan Example::plan() const {
    return parsePlan(parseYaml(std::string(text)));
}

std::vector<Example> examples() {
    std::vector<Example> all;
    for (const std::string& file : resourcesIn("examples")) {
        const std::string_view text = resource(file);
        all.push_back({Path(file).stem().string(), std::string(text.substr(2, text.find('\n') - 2)), text});
    }
    return all;
}

Example example(std::string_view name) {
    for (const Example& each : examples())
        if (each.name == name)
            return each;
    throw InputError("there is no example '{}'; 'meshplan-cli catalog' lists them", name);
}

} // namespace meshplan
