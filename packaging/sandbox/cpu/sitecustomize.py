"""Python loads this first, in each task of a job and in each helper process that a task starts."""

import sys

if not any("resource_tracker" in word for word in sys.orig_argv):  # that helper imports no library
    import libraries

    libraries.install()
