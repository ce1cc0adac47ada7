"""Tokens for SASL's OAUTHBEARER: from an OIDC provider, or signed for Amazon MSK."""

import asyncio
import ssl
import time
from abc import abstractmethod
from base64 import b64encode
from functools import cache
from http import HTTPStatus
from importlib.util import find_spec
from urllib.parse import parse_qsl, quote_plus

import aiohttp
from aiokafka.abc import AbstractTokenProvider
from pydantic import BaseModel, HttpUrl, ValidationError

from stream_app.errors import InputError
from stream_app.settings import Settings

TOKEN_TIMEOUT_S = 10
"""Under Kafka's default request timeout here, so that the provider is named as the cause."""
RENEW_AT_SHARE_OF_LIFE = 0.8
"""As Kafka's Java client does. It leaves time to try again if the provider is away."""
LOOPBACK_HOSTS = frozenset({"localhost", "127.0.0.1", "[::1]"})


class NoTokenError(OSError):
    """Aiokafka retries a connection that fails with an OSError, and most others end its tasks."""


class _Token(BaseModel):
    access_token: str
    expires_in: float = 60
    """In seconds. A provider need not say."""


class _Provider(AbstractTokenProvider):  # type: ignore[misc]
    """Aiokafka asks at each new connection, so a token is kept for most of its life."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._token, self._renew_at, self._expires_at = "", 0.0, 0.0

    async def token(self) -> str:
        if (now := time.time()) >= self._renew_at:
            try:
                fresh = await self._fetch()
            except NoTokenError:
                if time.time() >= self._expires_at:
                    raise
            else:
                self._token, self._expires_at = fresh.access_token, now + fresh.expires_in
                self._renew_at = now + RENEW_AT_SHARE_OF_LIFE * fresh.expires_in
        return self._token

    def extensions(self) -> dict[str, str]:
        listed = parse_qsl(self._settings.kafka_oauth_extensions or "", separator=",")
        return {name.strip(): value.strip() for name, value in listed}

    @abstractmethod
    async def _fetch(self) -> _Token: ...


class _Oidc(_Provider):
    """The client credentials grant of RFC 6749, section 4.4."""

    def __init__(self, settings: Settings, url: HttpUrl, client_id: str, secret: str) -> None:
        super().__init__(settings)
        if "@" in str(url) or (url.scheme != "https" and url.host not in LOOPBACK_HOSTS):
            raise InputError(
                "WAYFIX_KAFKA_OAUTH_TOKEN_URL must start with https://, and hold no login."
            )
        self._url, self._host = str(url), url.host
        self._login = b64encode(f"{quote_plus(client_id)}:{quote_plus(secret)}".encode()).decode()
        self._tls = ssl.create_default_context()
        if settings.kafka_ca_file:
            self._tls.load_verify_locations(settings.kafka_ca_file)

    async def _fetch(self) -> _Token:
        scope = self._settings.kafka_oauth_scope
        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(TOKEN_TIMEOUT_S)) as session,
                session.post(
                    self._url,
                    data={"grant_type": "client_credentials"} | ({"scope": scope} if scope else {}),
                    headers={"Authorization": f"Basic {self._login}"},
                    ssl=self._tls,
                    allow_redirects=False,
                ) as response,
            ):
                if response.status == HTTPStatus.OK:
                    return _Token.model_validate_json(await response.read())
                cause = f"answered {response.status}, so check the client's id, secret and scope"
        except ValidationError:
            cause = "answered with no access token"
        except aiohttp.ClientSSLError:
            cause = "has a certificate that is not trusted"
        except (aiohttp.ClientError, TimeoutError):
            cause = "is out of reach"
        raise NoTokenError(f"the token provider at {self._host} {cause}")


class _MskIam(_Provider):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        if not find_spec("aws_msk_iam_sasl_signer"):
            raise InputError("WAYFIX_KAFKA_AWS_REGION needs Wayfix installed with its extra `msk`.")

    async def _fetch(self) -> _Token:
        from aws_msk_iam_sasl_signer.MSKAuthTokenProvider import (  # noqa: PLC0415
            generate_auth_token,
        )

        try:
            region = self._settings.kafka_aws_region
            token, expiry_ms = await asyncio.to_thread(generate_auth_token, region)
        except Exception as error:  # With no credentials, the signer's is an AttributeError.
            raise NoTokenError("no AWS credentials were found to sign a token with") from error
        return _Token(access_token=token, expires_in=expiry_ms / 1000 - time.time())


@cache
def token_provider(settings: Settings) -> AbstractTokenProvider:
    """One for all of a process's clients."""
    url, client_id = settings.kafka_oauth_token_url, settings.kafka_username
    secret = settings.kafka_password
    if settings.kafka_aws_region and not (url or client_id or secret):
        return _MskIam(settings)
    if url and client_id and secret and not settings.kafka_aws_region:
        return _Oidc(settings, url, client_id, secret.get_secret_value())
    raise InputError(
        "OAUTHBEARER needs either WAYFIX_KAFKA_OAUTH_TOKEN_URL with WAYFIX_KAFKA_USERNAME and"
        " WAYFIX_KAFKA_PASSWORD, or WAYFIX_KAFKA_AWS_REGION alone."
    )
