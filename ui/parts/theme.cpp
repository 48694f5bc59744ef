#include "ui/parts/theme.h"

#include <QApplication>
#include <QPalette>

namespace meshplan::ui {

namespace {

QColor either(QRgb onLight, QRgb onDark) {
    return QApplication::palette().base().color().lightness() < 128 ? onDark : onLight;
}

} // namespace

void setDarkPalette(bool dark) {
    static const QPalette desktop = QApplication::palette();
    QPalette palette(QColor(0x2c3035), QColor(0x282c30));
    palette.setColor(QPalette::Base, 0x1d2024);
    palette.setColor(QPalette::AlternateBase, 0x25292d);
    palette.setColor(QPalette::Highlight, 0x2f7dc0);
    palette.setColor(QPalette::HighlightedText, Qt::white);
    palette.setColor(QPalette::PlaceholderText, 0x9aa1a8);
    for (const QPalette::ColorRole role : {QPalette::Text, QPalette::WindowText, QPalette::ButtonText}) {
        palette.setColor(role, 0xe8eaed);
        palette.setColor(QPalette::Disabled, role, 0x7d838a);
    }
    QApplication::setPalette(dark ? palette : desktop);
}

QColor seriesColor(int index) {
    constexpr std::array<QRgb, 8> colors{0x0072b2, 0x56b4e9, 0x009e73, 0xe69f00,
                                         0xd55e00, 0xcc79a7, 0xe6d94a, 0x949494};
    return colors[index % colors.size()];
}

QColor scaleColor(double share) {
    const double t = std::clamp(share, 0.0, 1.0);
    return {int(16 + 237 * t * t), int(42 + 189 * t), int(110 + 160 * t - 215 * t * t)};
}

QColor inkOn(const QColor& background) {
    return qGray(background.rgb()) > 125 ? Qt::black : Qt::white;
}

QColor faded(QColor color, double opacity) {
    color.setAlphaF(float(opacity));
    return color;
}

QColor severityColor(Severity severity) {
    if (severity == Severity::Note)
        return either(0x0b5fa5, 0x7dbcf5);
    return severity == Severity::Error ? either(0xc0291d, 0xff8a7d) : either(0x9a5b00, 0xf2b84b);
}

QColor fitColor(Fit fit) {
    return fit == Fit::Yes ? either(0x00704f, 0x4fd1a5)
                           : severityColor(fit == Fit::No ? Severity::Error : Severity::Warning);
}

QColor quietColor() {
    return either(0x5c636b, 0xa4abb3);
}

QIcon severityIcon(Severity severity) {
    static const std::array icons{QIcon(":/icons/error.svg"), QIcon(":/icons/warning.svg"), QIcon(":/icons/note.svg")};
    return icons[size_t(severity)];
}

QIcon fineIcon() {
    static const QIcon icon(":/icons/fine.svg");
    return icon;
}

} // namespace meshplan::ui
