#include "model/base/files.h"

#include "model/base/errors.h"

#include <QCryptographicHash>
#include <QDir>
#include <QResource>
#include <QSaveFile>
#include <QStandardPaths>
#include <QStringDecoder>

namespace meshplan {
namespace {

Path standardFolder(QStandardPaths::StandardLocation location) {
    return Path(QStandardPaths::writableLocation(location).toStdString()) / "meshplan";
}

} // namespace

std::string readText(const Path& path) {
    QFile file(path);
    // Through a FILE*, Qt would stop reading at the writer's first pause.
    if (!(path == "-" ? file.open(fileno(stdin), QIODevice::ReadOnly) : file.open(QIODevice::ReadOnly)))
        throw InputError("cannot read {}: {}", path.string(), file.errorString().toStdString());
    const QByteArray bytes = file.read(maxInputBytes + 1);
    if (bytes.size() > maxInputBytes)
        throw InputError("{} is larger than the limit of {} KiB", path.string(), maxInputBytes / 1024);
    QStringDecoder decoder(QStringDecoder::encodingForData(bytes).value_or(QStringDecoder::Utf8));
    QString text = decoder.decode(bytes);
    if (decoder.hasError() || text.contains(QChar(0)))
        throw InputError("{} is not UTF-8 text; save it as UTF-8", path.string());
    return text.replace("\r\n", "\n").replace('\r', '\n').toStdString();
}

void writeAtomically(const Path& path, std::string_view bytes, bool executable) {
    QSaveFile file(QString::fromStdString(path.string()));
    const bool written = file.open(QIODevice::WriteOnly) && file.write(bytes.data(), std::ssize(bytes)) >= 0 &&
                         (!executable || file.setPermissions(file.permissions() | QFile::ExeOwner)) && file.flush() &&
                         file.commit();
    if (!written)
        throw StorageError("cannot write {}: {}", path.string(), file.errorString().toStdString());
}

std::string fingerprint(std::string_view bytes) {
    return QCryptographicHash::hash(QByteArrayView(bytes), QCryptographicHash::Sha256).toHex().toStdString();
}

std::string fingerprintOfFile(const Path& path) {
    QFile file(path);
    QCryptographicHash hash(QCryptographicHash::Sha256);
    if (!QFileInfo(path).isFile() || !file.open(QIODevice::ReadOnly) || !hash.addData(&file))
        return "";
    return hash.result().toHex().toStdString();
}

void makeFolder(const Path& folder) {
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    if (error)
        throw StorageError("cannot create the folder {}: {}", folder.string(), error.message());
}

std::vector<Path> filesIn(const Path& folder) {
    std::vector<Path> files;
    for (const QString& name : QDir(folder).entryList(QDir::Files, QDir::Name))
        files.push_back(folder / name.toStdString());
    return files;
}

std::string_view resource(std::string_view name) {
    const QResource found(":/" + QString::fromUtf8(name));
    if (!found.isValid())
        throw std::logic_error(fmt::format("no resource {}", name));
    return {reinterpret_cast<const char*>(found.data()), size_t(found.size())};
}

std::vector<std::string> resourcesIn(std::string_view folder) {
    std::vector<std::string> names;
    for (const Path& file : filesIn(fmt::format(":/{}", folder)))
        names.push_back(file.string().substr(2));
    return names;
}

Path configFolder() {
    return standardFolder(QStandardPaths::GenericConfigLocation);
}

Path dataFolder() {
    return standardFolder(QStandardPaths::GenericDataLocation);
}

std::string withHome(const std::string& path) {
    return path.starts_with("~/") ? QDir::homePath().toStdString() + path.substr(1) : path;
}

} // namespace meshplan
