"""An S3 server on loopback that records its requests, and can be made to misbehave. It is moto's."""

import threading
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field

import boto3
from moto.server import create_backend_app
from werkzeug.serving import WSGIRequestHandler, make_server
from werkzeug.wrappers import Request, Response

KEY_ID, SECRET = "dummy-key-id", "dummy-secret-key"


@dataclass(frozen=True)
class Served:
    method: str
    path: str
    query: str
    status: int
    # Of the response's body.
    bytes: int


@dataclass
class BucketServer:
    endpoint: str = ""
    served: list[Served] = field(default_factory=list)
    # It gets each request, and a function that gives the server's own response to one. It returns the response to send.
    meddle: Callable[[Request, Callable[[Request], Response]], Response] | None = None

    @property
    def variables(self):
        """With these, no client looks for credentials or a region anywhere else."""
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": "us-east-1",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }

    def client(self):
        """One that shares no code with rollscope's."""
        keys = {"aws_access_key_id": KEY_ID, "aws_secret_access_key": SECRET}
        return boto3.client("s3", endpoint_url=self.endpoint, region_name="us-east-1", **keys)


@dataclass(frozen=True)
class Bucket:
    server: BucketServer
    name: str

    @property
    def url(self):
        return f"s3://{self.name}"

    def upload(self, folder, prefix):
        """Returns the URL of the copy."""
        client = self.server.client()
        for path in sorted(each for each in folder.rglob("*") if each.is_file()):
            client.put_object(Bucket=self.name, Key=f"{prefix}/{path.relative_to(folder)}", Body=path.read_bytes())
        return f"{self.url}/{prefix}"


class _Quiet(WSGIRequestHandler):
    def log(self, *_):
        """Requests are recorded in `served` instead."""


@contextmanager
def running_server():
    server, moto = BucketServer(), create_backend_app("s3")
    # moto checks a condition and then writes, which S3 does as one step.
    lock = threading.Lock()

    def own_response(request):
        with lock:
            return Response.from_app(moto, request.environ, buffered=True)

    def application(environ, start_response):
        request = Request(environ)
        response = server.meddle(request, own_response) if server.meddle else own_response(request)
        size = 0 if request.method == "HEAD" else len(response.get_data())
        query = request.query_string.decode()
        server.served.append(Served(request.method, request.path, query, response.status_code, size))
        return response(environ, start_response)

    listener = make_server("127.0.0.1", 0, application, threaded=True, request_handler=_Quiet)
    server.endpoint = f"http://127.0.0.1:{listener.port}"
    thread = threading.Thread(target=listener.serve_forever, daemon=True)
    thread.start()
    try:
        yield server
    finally:
        listener.shutdown()
        thread.join()
