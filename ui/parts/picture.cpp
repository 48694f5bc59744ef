#include "ui/parts/picture.h"

#include "model/base/errors.h"
#include "model/base/text.h"

#include <QBuffer>
#include <QImage>
#include <QPdfWriter>
#include <QSvgGenerator>

namespace meshplan::ui {

void savePicture(Picture& picture, const Path& path) {
    const QSize size = picture.pictureSize();
    const std::string ending = lowered(path.extension().string());
    QBuffer bytes;
    bytes.open(QIODevice::WriteOnly);
    if (ending == ".png") {
        QImage image(2 * size, QImage::Format_RGB32);
        picture.drawOn(image, 2);
        image.save(&bytes, "PNG");
    } else if (ending == ".svg") {
        QSvgGenerator svg;
        svg.setOutputDevice(&bytes);
        svg.setResolution(96);
        svg.setViewBox(QRect({}, size));
        picture.drawOn(svg, 1);
    } else if (ending == ".pdf") {
        QPdfWriter pdf(&bytes);
        pdf.setResolution(96);
        pdf.setPageSize(QPageSize(QSizeF(size) / 96, QPageSize::Inch, {}, QPageSize::ExactMatch));
        pdf.setPageMargins({});
        picture.drawOn(pdf, 1);
    } else {
        throw InputError("{}: a picture's name must end in .png, .svg or .pdf", path.string());
    }
    writeAtomically(path, {bytes.data().constData(), size_t(bytes.size())});
}

} // namespace meshplan::ui
