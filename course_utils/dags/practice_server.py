"""A practice server that answers the requests of IometeOperator. It runs no Spark."""

import json
import re
import secrets
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from course_utils.home import bypass_proxy_for_loopback

MAX_BODY = 1_000_000
_RUNS = re.compile(r"/api/v2/domains/(?P<domain>[^/]+)/sdk/spark/jobs/(?P<job>[^/]+)/runs(?:/(?P<run>[^/]+))?")
_hosts: set[str] = set()


def is_practice_host(host: object) -> bool:
    return isinstance(host, str) and host.rstrip("/") in _hosts


class PracticeServer:
    """Listens on loopback, checks the token, and records each job that is submitted.

    `submissions` holds a dict for each, with `domain`, `job_id`, `run_id` and `payload`; `refused`
    says why each other request was turned away. A job whose id is in `failing_jobs` ends as FAILED.
    """

    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(16)
        self.submissions: list[dict[str, Any]] = []
        self.refused: list[str] = []
        self.failing_jobs: set[str] = set()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self._server.practice = self  # type: ignore[attr-defined]
        # HTTPServer's own bind would look up the machine's name.
        self._server.socket.bind(("127.0.0.1", 0))
        self._server.server_activate()
        self.host = f"http://127.0.0.1:{self._server.socket.getsockname()[1]}"
        _hosts.add(self.host)
        bypass_proxy_for_loopback()
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def clear(self) -> None:
        """Forget the requests so far."""
        self.submissions.clear()
        self.refused.clear()

    def close(self) -> None:
        _hosts.discard(self.host)
        self._server.shutdown()
        self._server.server_close()

    def answer(self, method: str, path: str, token: str, body: bytes) -> tuple[HTTPStatus, dict[str, Any]]:
        if not secrets.compare_digest(token.encode(), self.token.encode()):
            return self._refuse(HTTPStatus.UNAUTHORIZED, "The token is wrong.")
        if not (route := _RUNS.fullmatch(path)) or (method == "POST") == bool(route["run"]):
            return self._refuse(HTTPStatus.NOT_FOUND, f"The practice server has nothing at {path}.")
        if method != "POST":
            if not any(known["run_id"] == route["run"] for known in self.submissions):
                return self._refuse(HTTPStatus.NOT_FOUND, f"There is no run {route['run']}.")
            ended = "FAILED" if route["job"] in self.failing_jobs else "COMPLETED"
            return HTTPStatus.OK, {"id": route["run"], "driverStatus": "ABORTED" if method == "DELETE" else ended}
        try:
            payload = json.loads(body or b"{}")
        except ValueError:
            return self._refuse(HTTPStatus.BAD_REQUEST, "The body is not JSON.")
        run_id = f"run-{secrets.token_hex(4)}"
        self.submissions.append(
            {"domain": route["domain"], "job_id": route["job"], "run_id": run_id, "payload": payload}
        )
        return HTTPStatus.OK, {"id": run_id}

    def _refuse(self, status: HTTPStatus, reason: str) -> tuple[HTTPStatus, dict[str, Any]]:
        self.refused.append(reason)
        return status, {"message": reason}

    def __repr__(self) -> str:
        return f"<Practice server at {self.host}: {len(self.submissions)} jobs submitted>"


class _Handler(BaseHTTPRequestHandler):
    def _respond(self) -> None:
        body = self.rfile.read(min(int(self.headers.get("Content-Length") or 0), MAX_BODY))
        practice = self.server.practice  # type: ignore[attr-defined]
        status, reply = practice.answer(self.command, self.path, self.headers.get("X-API-TOKEN", ""), body)
        content = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_DELETE = _respond

    def log_message(self, format: str, *args: Any) -> None:
        """Stay out of the notebook's output."""
