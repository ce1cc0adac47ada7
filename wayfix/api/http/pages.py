"""Serving a page's files. They hold no data, so they need no token."""

from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlencode

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from wayfix.api.http.access import TOKEN_IN_PATH

SUFFIX_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
PAGE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self';"
        " img-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
        " require-trusted-types-for 'script'"
    ),
    "Referrer-Policy": "no-referrer",
}


def add_page(app: FastAPI, path: str, static: Path) -> None:
    """The folder's index is at `path`, and its other files under `/PACKAGE/static`."""
    page = (static / "index.html").read_bytes()
    files = {
        file.name: (file.read_bytes(), SUFFIX_TYPES[file.suffix])
        for file in static.iterdir()
        if file.suffix in SUFFIX_TYPES
    }

    @app.get(path, include_in_schema=False)
    async def index(request: Request) -> Response:
        if token := request.scope.get(TOKEN_IN_PATH):
            query = f"?{request.url.query}" * bool(request.url.query)
            return RedirectResponse(f"{path}{query}#{urlencode({'token': token})}")
        return Response(page, headers=PAGE_HEADERS, media_type="text/html")

    @app.get(f"/{static.parent.name}/static/{{name}}", include_in_schema=False)
    async def file(name: str) -> Response:
        if name not in files:
            raise HTTPException(HTTPStatus.NOT_FOUND)
        content, media_type = files[name]
        return Response(content, media_type=media_type)
