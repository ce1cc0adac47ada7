"""Every setting, and where its value comes from."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from platformdirs import user_data_path
from pydantic import BeforeValidator, Field, FilePath, HttpUrl, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from schemas.forms.output import OutputFormat
from schemas.scan import Name
from stream_app.errors import InputError
from stream_app.settings.local import offered

Search = Literal["auto", "hnsw", "exact"]
TopicName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]+$", max_length=200)]
KafkaSecurity = Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]
SaslMechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"]
MqttOutput = Literal["events", "positions", "home_assistant"]
PREFIX = "WAYFIX_"
USUAL_BATCH_SIZE = 2048
"""Scans. One site's go no faster in larger batches."""
SECRETS = (
    *("redis", "redis_password", "kafka_password", "kafka_key_password"),
    *("mqtt", "mqtt_password", "database", "webhooks", "webhook_secret"),
)

_UPPER = BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value)


def _split_commas(value: object) -> object:
    if isinstance(value, str):
        return [name.strip() for name in value.split(",") if name.strip()]
    return value


_COMMAS = BeforeValidator(_split_commas)


def variable_of(name: object) -> str:
    return f"{PREFIX}{name}".upper()


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, frozen=True, use_attribute_docstrings=True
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
    sites: Annotated[frozenset[Name], NoDecode, _COMMAS] = frozenset()
    """The only sites to serve, with commas between. Other sites' scans become dead letters."""
    default_site: Name = "default"
    """The site for scans and commands that name none."""
    site_wait_s: float = Field(default=29, ge=0, le=29)
    """How many seconds scans wait for their site's first model, up to 29."""
    sighting_window_s: float = Field(default=2, ge=0.25, le=10)
    """How many seconds of a tag's sightings make one scan. Train and serve with the same."""
    track: bool = True
    """Whether to filter each position with its device's earlier scans and motion."""
    output_format: OutputFormat = OutputFormat.WAYFIX
    """The form of positions: `wayfix`, `geojson` or `omlox`. `--format` overrides it."""
    labels_dir: Path = Field(default_factory=lambda: user_data_path("wayfix") / "labels")
    """Where labelled scans are kept: `~/.local/share/wayfix/labels` on Linux."""
    sample_scans: int = Field(default=6000, ge=0, le=100_000)
    """How many of each site's recent scans workers keep in Redis, at most, for `retrain` to heal it
    from. 0 keeps none."""
    http_host: str = "127.0.0.1"
    """The address on which a worker or a recorder serves `/metrics`, `/healthz` and `/readyz`."""
    http_port: int = Field(default=0, ge=0, le=65535)
    """The port for those. 0 means any free port, which is logged. `--http-port` overrides it."""
    stuck_after_s: float = Field(default=120, ge=1)
    """`/healthz` fails after this long with work to do, Kafka in reach, and no progress."""
    api_host: str = "127.0.0.1"
    """The address on which the API listens. Beyond loopback it needs tokens. `--host` overrides
    it."""
    api_port: int = Field(default=8080, ge=0, le=65535)
    """The API's port. 0 means any free port, which is logged. `--port` overrides it."""
    api_tokens_file: Path | None = None
    """The file of tokens. With it, requests need a token on loopback too."""
    api_cert_file: FilePath | None = None
    """The API's certificate, in PEM, for HTTPS."""
    api_key_file: FilePath | None = None
    """Its key, if that is not in the same file."""
    api_max_connections: int = Field(default=2000, ge=1)
    """The most that one API keeps open."""
    api_max_requests_per_s: int | None = Field(default=None, ge=1)
    """From one address with one token. If unset, it is 2,000 with tokens, and there is no limit
    without them."""
    mqtt: SecretStr | None = None
    """An MQTT broker for the API to take scans from, as `mqtt://host:1883`, or `mqtts://` for TLS.
    It may hold a user and a password."""
    mqtt_password: SecretStr | None = None
    """The broker's password, if the URL has none."""
    mqtt_ca_file: FilePath | None = None
    """The authorities to trust, in PEM, in place of the system's."""
    mqtt_cert_file: FilePath | None = None
    """The client's certificate, in PEM, for mutual TLS."""
    mqtt_key_file: FilePath | None = None
    """Its key, if that is not in the same file."""
    mqtt_topics: Annotated[frozenset[str], NoDecode, _COMMAS] = frozenset()
    """Other systems' topic filters, with commas between, beside `<prefix>/scans/#`."""
    mqtt_client_id: Name | None = None
    """The name of the API's session on the broker, in place of `<prefix>-api`."""
    mqtt_share_group: TopicName | None = None
    """The name of a shared subscription, among replicas that each have a client id."""
    mqtt_version: Literal["5", "3.1.1"] = "5"
    """The protocol's version: `5` or `3.1.1`."""
    mqtt_publish: Annotated[frozenset[MqttOutput], NoDecode, _COMMAS] = frozenset()
    """What the recorder sends to that broker, with commas between: `events`, `positions` or
    `home_assistant`."""
    tags: SecretStr | None = None
    """The tags whose reports the API takes from other systems' receivers, with commas between. Each
    is an id, `NAME=ID`, or a pattern with `*`. Without any, it takes none."""
    tags_file: Path | None = None
    """A file of more of those, one on each line. Changes take effect in seconds."""
    meraki_validator: str | None = None
    """The text that Meraki's dashboard expects from `GET /v1/meraki`."""
    database: SecretStr | None = None
    """The recorder's database, as `sqlite:///FILE` or `postgresql://user:password@host/name`. If
    unset, it is `~/.local/share/wayfix/recorder/<prefix>.sqlite` on Linux."""
    retention_days: float = Field(default=30, gt=0, le=36_500)
    """How long the recorder keeps stays, events, and devices that are no longer heard."""
    silent_after_s: float | None = Field(default=None, ge=1, le=366 * 86_400)
    """How many seconds without a scan make a device silent. If unset, its own rhythm decides."""
    webhooks: SecretStr | None = None
    """URLs to which the recorder posts each event, with commas between."""
    webhook_secret: SecretStr | None = None
    """The key with which those are signed, of 16 characters or more."""
    device: str = Field(default="auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    """Where models run: `auto`, `cpu`, `cuda` or `cuda:N`. `auto` uses a GPU where it helps."""
    search: Search = "auto"
    """How nearest neighbours are found: `auto`, `hnsw` or `exact`."""
    threads: int = Field(default=1, ge=1, le=1024)
    """Torch's threads in a worker. Adding workers gains more than adding threads."""
    batch_size: int | None = Field(default=None, ge=1, le=65536)
    """The most scans in a batch. If unset, it is 2,048, and a worker with a backlog from many sites
    raises it to as much as 65,536."""
    batch_wait_ms: float = Field(default=0, ge=0, le=10_000)
    """How long a batch may wait to fill, from its first scan. Small batches are already 30 ms
    apart, and a longer wait saves more CPU at low rates."""
    log_level: Annotated[Literal["DEBUG", "INFO", "WARNING", "ERROR"], _UPPER] = "INFO"
    """`DEBUG` adds the libraries' logs and inference errors, which may show personal data."""
    log_format: Literal["auto", "json", "text"] = "auto"
    """The logs of workers, APIs and recorders are `text` on a terminal, and `json` elsewhere."""

    @classmethod
    def load(cls, **options: Any) -> Self:  # noqa: ANN401
        """The options that were given, then the environment, then a running `wayfix up`'s."""
        given = {name: value for name, value in options.items() if value is not None}
        try:
            settings = cls(**_secrets_in_files() | given)
            local = offered()
            # Whoever names another server has a deployment of their own.
            servers = {"kafka": settings.kafka, "redis": settings.redis.get_secret_value()}
            named = settings.model_fields_set & servers.keys()
            if "mqtt" in settings.model_fields_set:  # One broker's login is not for another.
                local = {name: local[name] for name in local if not name.startswith("mqtt")}
            if local and all(servers[name] == local[name] for name in named):
                return cls(**local | settings.model_dump(exclude_unset=True))
        except ValidationError as error:
            first = error.errors()[0]
            name = variable_of(first["loc"][0])
            raise InputError(f"{name} is not valid: {first['msg']}.") from None
        return settings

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
    def events(self) -> str:
        return f"{self.topic_prefix}.events"

    @property
    def topics(self) -> list[str]:
        return [self.scans, self.positions, self.events, self.dead_letters, self.labels]

    @property
    def default_database_file(self) -> Path:
        return user_data_path("wayfix") / "recorder" / f"{self.topic_prefix}.sqlite"

    @property
    def retention_ms(self) -> int:
        return round(self.retention_days * 86_400_000)

    @property
    def consumer_group(self) -> str:
        return self.group or f"{self.topic_prefix}.workers"

    def serves(self, site: str) -> bool:
        return not self.sites or site in self.sites


def _secrets_in_files() -> dict[str, Any]:
    secrets = {}
    for name in SECRETS:
        variable = variable_of(name)
        if path := os.environ.get(f"{variable}_FILE"):
            if os.environ.get(variable):
                raise InputError(f"Set {variable} or {variable}_FILE, not both.")
            secrets[name] = Path(path).read_text("utf-8-sig", errors="replace").rstrip("\r\n")
    return secrets
