"""A container registry on loopback, with tokens. It has team/open:1, and hides team/private. Prints its port."""

import http.server


class Registry(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        status = 200 if self.path in ("/v2/team/open/tags/list", "/v2/team/open/manifests/1") else 404
        if self.path.startswith("/token?"):
            status = 200
        elif self.headers["Authorization"] != "Bearer anyone":
            status = 401
        self.send_response(status)
        realm = f"http://127.0.0.1:{self.server.server_port}/token"
        self.send_header("Www-Authenticate", f'Bearer realm="{realm}",scope="repository:team/open:pull"')
        self.end_headers()
        self.wfile.write(b'{"token": "anyone"}')

    do_HEAD = do_GET


server = http.server.HTTPServer(("127.0.0.1", 0), Registry)
print(server.server_port, flush=True)
server.serve_forever()
