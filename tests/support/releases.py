"""A Python index's pages on loopback, and a git remote with tags."""

import base64
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.history import commit, git


def tagged_remote(folder, *tags):
    folder.mkdir()
    commit(folder)
    for tag in tags:
        git(folder, "tag", "--annotate", "--message=release", tag)
    return folder


@contextmanager
def release_index(releases, *, yanked=(), html=False, login=None, path="simple"):
    """`releases` gives the versions by package. Yields the index's address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path.removeprefix(f"/{path}/").rstrip("/")
            if (
                login
                and self.headers["Authorization"] != f"Basic {base64.b64encode(login.encode()).decode()}"
            ):
                return self.send_error(401)
            if name not in releases:
                return self.send_error(404)
            files = {f"{name.replace('-', '_')}-{v}-py3-none-any.whl": v in yanked for v in releases[name]}
            if html:
                links = (f'<a href="../{f}#sha256=0"{" data-yanked" * y}>{f}</a>' for f, y in files.items())
                kind, page = "text/html", "".join(links)
            else:
                listed = [{"filename": file, "yanked": is_yanked} for file, is_yanked in files.items()]
                kind, page = "application/vnd.pypi.simple.v1+json", json.dumps({"files": listed})
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.end_headers()
            return self.wfile.write(page.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/{path}"
        finally:
            server.shutdown()
