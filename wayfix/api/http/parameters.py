"""Reading a request's path and query, or its body, into a model."""

import re
from typing import Annotated, TypeVar
from urllib.parse import unquote

from fastapi import Request
from pydantic import AwareDatetime, BaseModel, BeforeValidator, ConfigDict, ValidationError

from schemas.decoding import invalid_from
from schemas.scan import Name
from wayfix.api.http.errors import RequestError


def _restore_plus(text: object) -> object:
    """In a query, the + of an offset reads as a space unless it was escaped."""
    return re.sub(r"(?<=[:.])(\d+) (?=\d\d:?\d\d$)", r"\1+", str(text))


Moment = Annotated[AwareDatetime, BeforeValidator(_restore_plus)]


class Parameters(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class OfSite(Parameters):
    site: Name


ParametersT = TypeVar("ParametersT", bound=Parameters)
BodyT = TypeVar("BodyT", bound=BaseModel)


def parameters_of(request: Request, kind: type[ParametersT]) -> ParametersT:
    in_path = {name: unquote(value) for name, value in request.path_params.items()}
    in_query = {name: value for name, value in request.query_params.items() if value}
    try:
        return kind.model_validate(in_query | in_path)
    except ValidationError as error:
        first = error.errors()[0]
        raise RequestError.bad(f"{first['loc'][0]}: {first['msg']}") from None


def body_of(content: bytes, kind: type[BodyT]) -> BodyT:
    try:
        return kind.model_validate_json(content)
    except ValidationError as error:
        raise RequestError.of(invalid_from(error)) from None
