"""Every setting, read from environment variables that start with WAYFIX_."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from schemas.scan import Name
from stream_app.errors import InputError

Search = Literal["auto", "hnsw", "exact"]
TopicName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]+$", max_length=200)]


def _split_commas(value: object) -> object:
    if isinstance(value, str):
        return [name.strip() for name in value.split(",") if name.strip()]
    return value


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="WAYFIX_", env_ignore_empty=True, frozen=True)

    kafka: str = "127.0.0.1:9092"
    redis: SecretStr = SecretStr("redis://127.0.0.1:6379/0")
    redis_cluster: bool = False
    topic_prefix: TopicName = "wayfix"
    scans_topic: TopicName | None = None
    group: Name | None = None
    sites: Annotated[frozenset[Name], NoDecode, BeforeValidator(_split_commas)] = frozenset()
    default_site: Name = "default"
    site_wait_s: float = Field(default=29, ge=0, le=29)
    http_host: str = "127.0.0.1"
    http_port: int = Field(default=0, ge=0, le=65535)
    device: str = Field(default="auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    search: Search = "auto"
    threads: int = Field(default=1, ge=1, le=1024)
    batch_size: int = Field(default=2048, ge=1, le=65536)
    batch_wait_ms: float = Field(default=0, ge=0, le=10_000)
    log_level: Annotated[
        Literal["DEBUG", "INFO", "WARNING", "ERROR"], BeforeValidator(str.upper)
    ] = "INFO"

    @classmethod
    def load(cls, **options: Any) -> Self:  # noqa: ANN401
        """The environment's settings, overridden by those options that were given."""
        try:
            return cls(**{name: value for name, value in options.items() if value is not None})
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
