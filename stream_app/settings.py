"""Every setting, read from environment variables that start with WAYFIX_."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from platformdirs import user_data_path
from pydantic import BeforeValidator, Field, FilePath, HttpUrl, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from schemas.forms.output import OutputFormat
from schemas.scan import Name
from stream_app.errors import InputError

Search = Literal["auto", "hnsw", "exact"]
TopicName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]+$", max_length=200)]
KafkaSecurity = Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]
SaslMechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"]
SECRETS = ("redis", "redis_password", "kafka_password", "kafka_key_password")

_UPPER = BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value)


def _split_commas(value: object) -> object:
    if isinstance(value, str):
        return [name.strip() for name in value.split(",") if name.strip()]
    return value


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="WAYFIX_", env_ignore_empty=True, frozen=True, use_attribute_docstrings=True
    )

    kafka: str = "127.0.0.1:9092"
    """The brokers, with commas between. `--kafka` overrides it."""
    kafka_security: Annotated[KafkaSecurity | None, _UPPER] = None
    """`PLAINTEXT`, `SSL`, `SASL_SSL` or `SASL_PLAINTEXT`. If unset, a certificate means `SSL` and
    a user `SASL_SSL`."""
    kafka_ca_file: FilePath | None = None
    """The authorities to trust, in PEM, in place of the system's."""
    kafka_cert_file: FilePath | None = None
    """The client's certificate, in PEM, for mutual TLS."""
    kafka_key_file: FilePath | None = None
    """Its key, if that is not in the same file."""
    kafka_key_password: SecretStr | None = None
    """The password of that key, if it is encrypted."""
    kafka_sasl_mechanism: Annotated[SaslMechanism | None, _UPPER] = None
    """`SCRAM-SHA-512`, `SCRAM-SHA-256`, `PLAIN` or `OAUTHBEARER`. If unset, it is `OAUTHBEARER`
    with a token URL or an AWS region, and otherwise `SCRAM-SHA-512`."""
    kafka_username: str | None = None
    """The user for SASL. With a token URL, it is the client's id."""
    kafka_password: SecretStr | None = None
    """The password for SASL. With a token URL, it is the client's secret."""
    kafka_oauth_token_url: HttpUrl | None = None
    """An OIDC provider's token endpoint, for the client credentials grant."""
    kafka_oauth_scope: str | None = None
    """The scope to ask that provider for."""
    kafka_oauth_extensions: str | None = Field(default=None, pattern=r"^\w+=[^,]+(, *\w+=[^,]+)*$")
    """Extensions to send to the broker with a token, as `name=value` with commas between."""
    kafka_aws_region: str | None = None
    """The region of an Amazon MSK cluster to log in to by IAM, with the machine's credentials."""
    kafka_request_timeout_s: int = Field(default=15, ge=1, le=600)
    """A connection that has stalled is given up after this, or after 7 s more than the session
    timeout if that is longer."""
    kafka_session_timeout_s: int = Field(default=8, ge=1, le=600)
    """Other workers take a silent worker's partitions after this many seconds."""
    kafka_max_idle_s: int = Field(default=180, ge=1)
    """An idle connection is closed, and metadata is fetched again, after this."""
    kafka_max_request_bytes: int = Field(default=1_000_000, ge=400_000)
    """The most that is sent to Kafka at once. At least 400000, which the largest dead letter
    needs."""
    redis: SecretStr = SecretStr("redis://127.0.0.1:6379/0")
    """Redis's URL, which starts with `rediss://` for TLS. It may hold a user and a password.
    `--redis` overrides it."""
    redis_password: SecretStr | None = None
    """Redis's password, if the URL has none."""
    redis_ca_file: FilePath | None = None
    """An authority to trust, in PEM, beside the system's."""
    redis_cert_file: FilePath | None = None
    """The client's certificate, in PEM, for mutual TLS."""
    redis_key_file: FilePath | None = None
    """Its key, if that is not in the same file."""
    redis_cluster: bool = False
    """Whether the URL is that of a node in a Redis Cluster."""
    topic_prefix: TopicName = "wayfix"
    """The start of the names of topics, consumer groups and Redis keys."""
    scans_topic: TopicName | None = None
    """The topic of scans, in place of `<prefix>.scans`. With the next two, it can give a site
    workers of its own."""
    group: Name | None = None
    """The workers' consumer group, in place of `<prefix>.workers`."""
    sites: Annotated[frozenset[Name], NoDecode, BeforeValidator(_split_commas)] = frozenset()
    """The only sites to serve, with commas between. Other sites' scans become dead letters."""
    default_site: Name = "default"
    """The site for scans and commands that name none."""
    site_wait_s: float = Field(default=29, ge=0, le=29)
    """How many seconds scans wait for their site's first model, up to 29."""
    track: bool = True
    """Whether to filter each position with its device's earlier scans and motion."""
    output_format: OutputFormat = OutputFormat.WAYFIX
    """The form of positions: `wayfix`, `geojson` or `omlox`. `--format` overrides it."""
    labels_dir: Path = Field(default_factory=lambda: user_data_path("wayfix") / "labels")
    """Where labelled scans are kept: `~/.local/share/wayfix/labels` on Linux."""
    http_host: str = "127.0.0.1"
    """The address on which a worker serves `/metrics`, `/healthz` and `/readyz`."""
    http_port: int = Field(default=0, ge=0, le=65535)
    """The port for those. 0 means any free port, which is logged. `--http-port` overrides it."""
    stuck_after_s: float = Field(default=120, ge=1)
    """`/healthz` fails after this long with work to do, Kafka in reach, and no progress."""
    device: str = Field(default="auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    """Where models run: `auto`, `cpu`, `cuda` or `cuda:N`. `auto` uses a GPU where it helps."""
    search: Search = "auto"
    """How nearest neighbours are found: `auto`, `hnsw` or `exact`."""
    threads: int = Field(default=1, ge=1, le=1024)
    """Torch's threads in a worker. Adding workers gains more than adding threads."""
    batch_size: int = Field(default=2048, ge=1, le=65536)
    """The most scans in a batch."""
    batch_wait_ms: float = Field(default=0, ge=0, le=10_000)
    """How long a batch may wait to fill, from its first scan. Waiting saves CPU at low rates."""
    log_level: Annotated[Literal["DEBUG", "INFO", "WARNING", "ERROR"], _UPPER] = "INFO"
    """`DEBUG` adds the libraries' logs and inference errors, which may show personal data."""
    log_format: Literal["auto", "json", "text"] = "auto"
    """A worker's logs are `text` on a terminal, and `json` elsewhere."""

    @classmethod
    def load(cls, **options: Any) -> Self:  # noqa: ANN401
        """The environment's settings, overridden by those options that were given."""
        given = {name: value for name, value in options.items() if value is not None}
        try:
            return cls(**_secrets_in_files() | given)
        except ValidationError as error:
            first = error.errors()[0]
            name = f"WAYFIX_{first['loc'][0]}".upper()
            raise InputError(f"{name} is not valid: {first['msg']}.") from None

    @property
    def scans(self) -> str:
        return self.scans_topic or f"{self.topic_prefix}.scans"

    @property
    def positions(self) -> str:
        return f"{self.topic_prefix}.positions"

    @property
    def dead_letters(self) -> str:
        return f"{self.topic_prefix}.dead-letters"

    @property
    def labels(self) -> str:
        return f"{self.topic_prefix}.labels"

    @property
    def topics(self) -> list[str]:
        return [self.scans, self.positions, self.dead_letters, self.labels]

    @property
    def consumer_group(self) -> str:
        return self.group or f"{self.topic_prefix}.workers"

    def serves(self, site: str) -> bool:
        return not self.sites or site in self.sites


def _secrets_in_files() -> dict[str, Any]:
    secrets = {}
    for name in SECRETS:
        variable = f"WAYFIX_{name.upper()}"
        if path := os.environ.get(f"{variable}_FILE"):
            if os.environ.get(variable):
                raise InputError(f"Set {variable} or {variable}_FILE, not both.")
            secrets[name] = Path(path).read_text("utf-8-sig", errors="replace").rstrip("\r\n")
    return secrets
