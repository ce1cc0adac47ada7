"""From aiokafka's errors to a sentence that names the cause."""

import asyncio
import os
import re
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiokafka.conn import create_conn, get_ip_port_afi
from aiokafka.errors import (
    ClusterAuthorizationFailedError,
    GroupAuthorizationFailedError,
    IllegalSaslStateError,
    KafkaConnectionError,
    KafkaError,
    TopicAuthorizationFailedError,
    UnsupportedSaslMechanismError,
)
from aiokafka.protocol.admin import SaslHandShakeRequest

from stream_app.errors import ServerError
from stream_app.kafka.security import brokers, security
from stream_app.settings import Settings

DIAGNOSIS_TIMEOUT_S = 3
"""Short, since the user has already waited for one connection to fail."""


def denied(operation: str, resource: str) -> ServerError:
    return ServerError(f"Kafka's ACLs deny this login {operation} on {resource}.")


@asynccontextmanager
async def kafka_errors(settings: Settings) -> AsyncIterator[None]:
    try:
        yield
    except (KafkaConnectionError, TimeoutError) as error:
        cause = await _why_unreachable(settings)
        raise ServerError(f"Cannot reach Kafka at {settings.kafka}: {cause}.") from error
    except TopicAuthorizationFailedError as error:
        named = re.findall(r"[\w.-]+", str(error))
        topic = next((one for one in settings.topics if one in named), "*")
        raise denied("Read", f"topic {topic}") from error
    except GroupAuthorizationFailedError as error:
        raise denied("Read", f"group {error.args[0]}") from error
    except ClusterAuthorizationFailedError as error:  # An idempotent producer's, as it starts.
        raise denied("Write", "every topic") from error
    except KafkaError as error:
        raise ServerError(f"Kafka at {settings.kafka} failed: {error}.") from error


async def _why_unreachable(settings: Settings) -> str:  # noqa: PLR0911 - One for each cause.
    """Aiokafka only logs why a connection failed, so this makes one more."""
    host, port, _ = get_ip_port_afi(brokers(settings)[0])
    options = security(settings)
    try:
        if tokens := options.get("sasl_oauth_token_provider"):
            await tokens.token()
        (await asyncio.wait_for(create_conn(host, port, **options), DIAGNOSIS_TIMEOUT_S)).close()
    except TimeoutError:
        return "it does not answer"
    except ssl.SSLCertVerificationError as error:
        return f"its certificate is not trusted ({error.verify_message.rstrip('.')})"
    except (KafkaConnectionError, ssl.SSLError, ConnectionResetError):
        return "it closed the connection, so check WAYFIX_KAFKA_SECURITY and the client certificate"
    except OSError as error:
        return os.strerror(error.errno).lower() if error.errno and error.errno > 0 else str(error)
    except UnsupportedSaslMechanismError:
        mechanism = options["sasl_mechanism"]
        offered = await _mechanisms_offered(host, port, options["ssl_context"], mechanism)
        return f"it does not take {mechanism}, so set WAYFIX_KAFKA_SASL_MECHANISM to {offered}"
    except IllegalSaslStateError:
        return "this port takes no login, so check the port and WAYFIX_KAFKA_SECURITY"
    except KafkaError as error:
        return f"it refused the login ({str(error).rpartition(': ')[2].rstrip('.')})"
    return "it takes connections, but a request went unanswered"


async def _mechanisms_offered(host: str, port: int, tls: ssl.SSLContext | None, asked: str) -> str:
    """The broker's refusal lists them, but aiokafka's error does not."""
    protocol = "SSL" if tls else "PLAINTEXT"
    connection = await create_conn(host, port, security_protocol=protocol, ssl_context=tls)
    try:
        return " or ".join((await connection.send(SaslHandShakeRequest(asked))).enabled_mechanisms)
    finally:
        connection.close()
