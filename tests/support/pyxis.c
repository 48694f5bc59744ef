/* A Slurm plugin that takes pyxis's options and prints them, since pyxis itself is not packaged. No container starts.
 */
#include <stdint.h>
#include <stdio.h>

#include <slurm/spank.h>

SPANK_PLUGIN(pyxis, 1)

static char* const names[] = {"container-image", "container-mounts",        "container-workdir",
                              "container-env",   "no-container-mount-home", "container-writable"};
enum { Count = sizeof names / sizeof *names, WithValue = 4 };

static int record(int index, const char* value, int remote) {
    if (!remote)
        printf("pyxis: --%s=%s\n", names[index], value ? value : "");
    return fflush(stdout);
}

int slurm_spank_init(spank_t spank, int argc, char** argv) {
    (void)argc;
    (void)argv;
    for (int i = 0; i < Count; ++i) {
        struct spank_option option = {names[i], i < WithValue ? "VALUE" : NULL, "recorded", i < WithValue, i, record};
        spank_option_register(spank, &option);
    }
    return 0;
}
