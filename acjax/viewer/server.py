"""The web server. It has one page and a few actions, and answers only that page on this machine."""

import asyncio
import contextlib
import socket
import threading
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import NamedTuple, Protocol

from aiohttp import web

from acjax.errors import InputError
from acjax.report.records import Record

HOST = "127.0.0.1"
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class File(NamedTuple):
    """An answer that is no JSON."""

    content: bytes
    media_type: str


Action = Callable[[Record], Record | File]


class Session(Protocol):
    """What is served: the page at /, and each action as a POST of JSON to /its-name."""

    @property
    def actions(self) -> Mapping[str, Action]: ...

    def page(self) -> str: ...

    def close(self) -> None:
        """Ends its threads, and any action that is under way."""


def listening_socket(port: int) -> socket.socket:
    """On the loopback interface; port 0 takes any that is free."""
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(
            f"Port {port} cannot be used: {error.strerror}. Give another --port, or leave it out."
        ) from error


@contextlib.contextmanager
def serving(session: Session, listening: socket.socket) -> Iterator[str]:
    """Serves from a thread of its own within this context, and gives the address of the page."""
    port, loop = listening.getsockname()[1], asyncio.new_event_loop()
    runner = web.AppRunner(_application(session, port), access_log=None, shutdown_timeout=2)
    thread = threading.Thread(target=loop.run_forever, name="acjax server", daemon=True)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.SockSite(runner, listening).start())
    thread.start()
    try:
        yield f"http://{HOST}:{port}/"
    finally:
        session.close()
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def _application(session: Session, port: int) -> web.Application:
    # A browser leaves the port out of both headers if it is the usual one.
    hosts = {name + f":{port}" * (port != 80) for name in (HOST, "localhost")}

    @web.middleware
    async def own_page_only(
        request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        # Another site can point its own name at this machine, or have the browser post here.
        host = request.headers.get("Host", "").lower()
        if host not in hosts or request.headers.get("Origin") not in (None, f"http://{host}"):
            raise web.HTTPForbidden(text=f"Open the viewer at http://{HOST}:{port}/")
        response = await handler(request)
        response.headers.update(_HEADERS)
        return response

    async def page(_: web.Request) -> web.Response:
        html = (await asyncio.to_thread(session.page)).encode("utf-8", "backslashreplace")
        return web.Response(body=html, content_type="text/html", charset="utf-8")

    async def act(request: web.Request) -> web.Response:
        try:
            asked = await request.json() if request.content_type == "application/json" else None
        except ValueError:
            asked = None
        if not isinstance(asked, dict):
            return _refusal("The request is no JSON object.")
        try:
            answer = await asyncio.to_thread(session.actions[request.path[1:]], asked)
        except InputError as error:
            return _refusal(str(error))
        except MemoryError:
            return _refusal("Out of memory. Choose fewer bands, or a smaller region.")
        if isinstance(answer, File):
            return web.Response(body=answer.content, content_type=answer.media_type)
        return web.json_response(answer)

    application = web.Application(middlewares=[own_page_only])
    application.add_routes([web.get("/", page), *(web.post(f"/{x}", act) for x in session.actions)])
    return application


def _refusal(message: str) -> web.Response:
    return web.json_response({"error": message}, status=400)
