#include "tests/support/harness.h"

int main(int argc, char** argv) {
    meshplan::test::isolate();
    const QCoreApplication application(argc, argv);
    return meshplan::test::runSuite(argc, argv);
}
