"""A broker refuses an OAuth token with one more challenge (RFC 7628, section 3.2.2).

Aiokafka takes any answer for a welcome, so the refusal would show only as a closed connection.
"""

from aiokafka.conn import OAuthAuthenticator
from aiokafka.errors import SaslAuthenticationFailed


def patch() -> None:
    step = OAuthAuthenticator.step

    async def step_or_fail(authenticator: OAuthAuthenticator, challenge: bytes | None) -> object:
        if challenge:
            raise SaslAuthenticationFailed(challenge.decode(errors="replace"))
        return await step(authenticator, challenge)

    OAuthAuthenticator.step = step_or_fail
