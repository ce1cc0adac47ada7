"""FastAPI on Uvicorn with a handler that does nothing, as quick as their options allow."""

import os

import uvicorn
from fastapi import FastAPI, Response

app = FastAPI()


@app.post("/v1/scans")
async def nothing() -> Response:
    return Response(status_code=202)


if __name__ == "__main__":
    port = int(os.environ["WAYFIX_API_PORT"])
    uvicorn.run(app, port=port, loop="uvloop", http="httptools", access_log=False)
