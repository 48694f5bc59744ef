#include "model/job/job.h"

namespace meshplan {

Step trainingStep(const Plan& plan, std::string python) {
    return {.name = std::string(trainingStepName),
            .phase = Step::Phase::Training,
            .resources = {.nodes = plan.nodes(), .tasksPerNode = plan.ranksPerNode(), .needsWholeNodes = true},
            .python = std::move(python)};
}

JobFile jobModule(const std::string& name) {
    return {Path(name).filename().string(), std::string(resource("templates/" + name))};
}

bool isImageFile(std::string_view image) {
    return matches(image, R"(\A[/~.]|\.(sqsh|sif)\z)");
}

std::string imageOf(const Plan& plan, const Profile& profile) {
    std::string image = profile.image.empty() ? plan.knownRelease().image + ":" + plan.release() : profile.image;
    if (isImageFile(image))
        return image;
    if (profile.runtime == Runtime::Apptainer)
        return image.contains("://") ? image : "docker://" + replaced(image, "#", "/");
    image = replaced(image, "docker://", "");
    // Older enroot sends REGISTRY/IMAGE to Docker Hub, which answers with a misleading 401.
    if (matches(image, R"(\A([^/#]*[.:][^/#]*|localhost)/)"))
        image[image.find('/')] = '#';
    return image;
}

} // namespace meshplan
