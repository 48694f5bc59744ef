#pragma once

#include <QObject>
#include <QThreadPool>

#include <stop_token>

namespace meshplan::ui {

/// Work off the window's thread in which the newest request wins: starting again stops the one before and drops its
/// answer. Destroying it stops the work and waits.
class LatestJob : public QObject {
    Q_OBJECT

public:
    enum class Urgency : std::uint8_t {
        Background, ///< long work, which must never take the CPU from the window
        Prompt,     ///< short work, which a busy machine must not hold up
    };

    explicit LatestJob(Urgency urgency = Urgency::Background) {
        m_pool.setMaxThreadCount(1);
        if (urgency == Urgency::Background)
            m_pool.setThreadPriority(QThread::IdlePriority);
    }
    ~LatestJob() override { finish(); }

    /// `work` takes a stop token and must own what it reads. `done` gets its result on the window's thread.
    template <typename Work, typename Done>
    void start(const Work& work, const Done& done) {
        cancel();
        m_pool.start([this, work, done, stop = m_stop.get_token()] {
            const auto post = [&](const auto& action) {
                QMetaObject::invokeMethod(this, [stop, action] {
                    if (!stop.stop_requested())
                        action();
                });
            };
            try {
                const auto result = std::make_shared<decltype(work(stop))>(work(stop));
                post([done, result] { done(std::move(*result)); });
            } catch (const std::exception& error) {
                post([this, message = QString(error.what())] { emit failed(message); });
            }
        });
    }

    void cancel() {
        std::exchange(m_stop, {}).request_stop();
        m_pool.clear();
    }

    /// Cancels, and waits for work that is under way.
    void finish() {
        cancel();
        m_pool.waitForDone();
    }

signals:
    void failed(const QString& message);

private:
    std::stop_source m_stop;
    QThreadPool m_pool;
};

} // namespace meshplan::ui
