#include "model/base/secrets.h"

#include "model/base/errors.h"
#include "model/base/text.h"

#include <QRegularExpression>

namespace meshplan {
namespace {

constexpr std::string_view accessToken = R"(\b(hf_[A-Za-z0-9]{30,}|wandb_v1_\w{30,}|nvapi-[\w-]{30,}))";

} // namespace

void refuseSecrets(const Json& value) {
    for (const auto& [key, item] : value.items())
        if (!item.is_number() && !item.is_boolean() && matches(toJsonText(item), accessToken))
            throw InputError("{}: this looks like an access token; keep it in the cluster's secrets file", key);
}

std::string withoutSecrets(const std::string& text) {
    static const QRegularExpression secret(
        QString::fromUtf8(accessToken) +
        R"re(|(?i:(_token|api[_ -]?key|password|secret\w*)['"]?\s*[=:]\s*['"]?|bearer )\K[^\s'",]{8,})re"
        R"re(|://\K[^/\s@]+(?=@)|://[^\s?]+\?\K[^\s'"]+|\b[0-9a-f]{40}\b)re");
    return QString::fromStdString(text).replace(secret, "[hidden]").toStdString();
}

} // namespace meshplan
