"""Aiokafka lets a broker create any topic that it asks about, and by default a broker does.

A deleted topic would come back with one partition and the broker's retention, and hide the loss.
"""

from functools import partialmethod

from aiokafka.protocol.metadata import MetadataRequest


def patch() -> None:
    MetadataRequest.__init__ = partialmethod(
        MetadataRequest.__init__, allow_auto_topic_creation=False
    )
