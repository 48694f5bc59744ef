#include "ui/cluster/profiledialog.h"

#include "model/base/errors.h"
#include "model/base/yaml.h"
#include "model/cluster/slurm/probe.h"
#include "ui/form/fieldform.h"
#include "ui/parts/strings.h"
#include "ui/parts/theme.h"
#include "ui/parts/widgets.h"

#include <QInputDialog>
#include <QLineEdit>
#include <QPushButton>

namespace meshplan::ui {

ProfileDialog::ProfileDialog(Profile profile, Path path, Logins& logins, QWidget* parent)
    : QDialog(parent), m_profile(std::move(profile)), m_saved(m_profile), m_path(std::move(path)), m_logins(logins),
      m_name(new QLineEdit(qs(m_profile.name))),
      m_form(new FieldForm(
          {.table = profileTable(),
           .owner = [this] { return &m_profile; },
           .set =
               [this](const Field& field, const Json& raw) {
                   Profile edited = m_profile;
                   profileTable().set(edited, field.key, raw);
                   if (field.kind == Kind::Map) // as in a file, so that variables keep their spelling
                       edited.env =
                           parseProfile(parseYaml("env:\n  " + replaced(plainText(raw), "\n", "\n  ")), "").env;
                   m_profile = edited;
                   m_form->refresh();
               },
           .openGroups = 3})),
      m_answer(plainLabel("answer")) {
    setWindowTitle(tr("Cluster profile"));
    m_name->setObjectName("profile name");
    m_name->setPlaceholderText(tr("A name for this cluster"));
    m_name->setAccessibleName(m_name->placeholderText());
    m_name->setEnabled(m_path.empty());
    m_answer->setTextInteractionFlags(Qt::TextSelectableByMouse);
    m_answer->setMaximumHeight(10 * fontMetrics().lineSpacing());
    m_answer->setAlignment(Qt::AlignTop);
    tell(tr("Name the host, then test the connection: that fills in the partition, its limits and the container "
            "runtime."),
         false);
    QPushButton* measure = button("measure", tr("Save and &measure"), this, &ProfileDialog::saveAndMeasure);
    measure->setToolTip(tr("Queue a job of a few minutes on two nodes, whose timings then enter every estimate."));
    QWidget* buttons = row({button("test", tr("&Test connection"), this, &ProfileDialog::testConnection),
                            button("secret", tr("Store a to&ken…"), this, &ProfileDialog::storeSecret), measure,
                            nullptr, button("cancel", tr("Cancel"), this, &ProfileDialog::reject),
                            button("save", tr("&Save"), this, &ProfileDialog::accept)},
                           3);
    fillWith(this, column({m_name, m_form, m_answer, buttons}, 1), 8);
    m_form->refresh();
    resize(620, 660);
}

void ProfileDialog::tell(const QString& text, bool failure) {
    m_answer->setText(text);
    setTextColor(m_answer, failure ? severityColor(Severity::Error) : quietColor());
}

void ProfileDialog::request(Logins::Work work) {
    tell(tr("Connecting…"), false);
    m_logins.send({m_profile, true, this, std::move(work), [this](const QString& message) { tell(message, true); }});
}

void ProfileDialog::testConnection() {
    request([this](Cluster& cluster) {
        return [this, facts = probe(cluster)] {
            m_profile = filledFrom(m_profile, facts);
            m_form->refresh();
            tell(qs(facts.summary()), false);
        };
    });
}

void ProfileDialog::storeSecret() {
    bool chosen = false;
    const std::string name =
        QInputDialog::getItem(this, "meshplan",
                              tr("The token goes to a private file on the cluster, and is not kept here.\nVariable:"),
                              {"HF_TOKEN", "WANDB_API_KEY"}, 0, true, &chosen)
            .toStdString();
    const auto value = chosen ? askForText(this, name + ":", false) : std::nullopt;
    if (!value)
        return;
    request([this, name, secret = std::string(trimmed(*value))](Cluster& cluster) {
        cluster.storeSecret(name, secret);
        return [this, name] { tell(qformat("{} is stored in {}.", name, m_profile.secretsFile), false); };
    });
}

void ProfileDialog::saveAndMeasure() {
    accept();
    m_wantsMeasuring = result() == Accepted;
}

void ProfileDialog::accept() {
    if (!m_form->refusal().isEmpty())
        return tell(m_form->refusal(), true);
    try {
        validate(m_profile);
        const Path path = m_path.empty() ? newProfilePath(m_name->text().trimmed().toStdString()) : m_path;
        writeProfile(path, m_profile);
        m_path = path;
        QDialog::accept();
    } catch (const Failure& error) {
        tell(error.what(), true);
    }
}

void ProfileDialog::reject() {
    if (profileTable().changes(m_profile, m_saved).empty() ||
        confirm(this, tr("Discard the changes to this profile?"), tr("Discard")))
        QDialog::reject();
}

} // namespace meshplan::ui
