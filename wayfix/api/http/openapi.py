"""The parts of the OpenAPI document that FastAPI cannot see in a handler's signature."""

from collections.abc import Collection
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel, TypeAdapter

from schemas.scan import Name
from wayfix.api.http.errors import ErrorForm
from wayfix.api.tokens import TokenScope

SECURITY_SCHEMES = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "basic": {"type": "http", "scheme": "basic", "description": "The token is the password."},
    "query": {"type": "apiKey", "in": "query", "name": "token"},
}


class EventStream:
    """Stands for a reply of server-sent events."""

    media_type = "text/event-stream"


class ImageFile:
    """Stands for a body that is an image's bytes."""


class Document:
    def __init__(self, app: FastAPI) -> None:
        self._models: dict[str, Any] = {}
        generate = app.openapi

        def with_components() -> dict[str, Any]:
            components = {"schemas": self._models, "securitySchemes": SECURITY_SCHEMES}
            return generate() | {"components": components}

        app.openapi = with_components  # type: ignore[method-assign]

    def operation(
        self,
        scopes: Collection[TokenScope],
        status: HTTPStatus,
        reply: object,
        errors: type[ErrorForm],
    ) -> dict[str, Any]:
        responses = {
            str(status.value): {"content": self._content_of(reply)},
            "default": {
                "description": "Refused",
                "content": self._content(errors.media_type, errors),
            },
        }
        security = [{scheme: [scope]} for scheme in SECURITY_SCHEMES for scope in scopes]
        return {"responses": responses, "security": security}

    def scans_in(self, body: object) -> dict[str, Any]:
        parameters = [
            {
                "name": name,
                "in": "query",
                "description": "For scans that give none.",
                "schema": self._schema(Name),
            }
            for name in ("site", "device_id")
        ]
        return {"parameters": parameters} | self.body(body)

    def body(self, kind: object) -> dict[str, Any]:
        return {"requestBody": {"required": True, "content": self._content_of(kind)}}

    def parameters_in(self, path: str, kind: type[BaseModel]) -> dict[str, Any]:
        parameters = []
        for name, schema in kind.model_json_schema()["properties"].items():
            is_in_path = f"{{{name}}}" in path
            about = {"description": schema["description"]} if "description" in schema else {}
            place = {"in": "path" if is_in_path else "query", "required": is_in_path}
            # A parameter is left out, and never null.
            parameters.append(
                {"name": name, **place, "schema": schema.get("anyOf", [schema])[0], **about}
            )
        return {"parameters": parameters}

    def _content_of(self, kind: object) -> dict[str, Any]:
        if kind is ImageFile:
            return {"image/*": {}}
        if kind is EventStream:
            return self._content(EventStream.media_type, str)
        return self._content("text/plain" if kind is str else "application/json", kind)

    def _content(self, media_type: str, kind: object) -> dict[str, Any]:
        return {media_type: {"schema": self._schema(kind)}}

    def _schema(self, kind: object) -> dict[str, Any]:
        # As a list's item, a model is referred to by its name.
        adapter: TypeAdapter[Any] = TypeAdapter(list[kind])  # type: ignore[valid-type]
        schema = adapter.json_schema(ref_template="#/components/schemas/{model}")
        self._models |= schema.get("$defs", {})
        return dict(schema["items"])
