"""With this folder on PYTHONPATH, a command that a shell or a server starts trains for less."""

import sys

if {"train", "retrain"} & {*sys.orig_argv}:
    from tests.forks import train_for_less

    train_for_less()
