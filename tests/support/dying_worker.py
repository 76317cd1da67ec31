"""A job for the audit's workers. Each of them imports this module, which is far quicker than a test's module."""

import os


def dies_at_a_nine(job):
    """Returns the job as it is, but ends the process at b"9"."""
    if job == b"9":
        os._exit(1)
    return job
