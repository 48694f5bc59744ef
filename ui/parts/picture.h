#pragma once

#include "model/base/files.h"

#include <QPaintDevice>
#include <QSize>

namespace meshplan::ui {

/// What can be drawn somewhere else than on the screen.
class Picture {
public:
    virtual ~Picture() = default;

    [[nodiscard]] virtual QSize pictureSize() const = 0;
    /// On a device `scale` times as large as pictureSize().
    virtual void drawOn(QPaintDevice& device, double scale) = 0;
};

/// As PNG, SVG or PDF, by the path's ending. Throws an InputError.
void savePicture(Picture& picture, const Path& path);

} // namespace meshplan::ui
