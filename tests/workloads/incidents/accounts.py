"""accounts.py PORT: a server with a thread for each client. "/" is healthy, and each other path has
a fault."""

import hashlib
import http.server
import json
import sys
import threading

sessions = {}
sessions_lock = threading.Lock()


def hash_password(password):
    return hashlib.pbkdf2_hmac("sha256", password, b"salt", 20000).hex()


def log_in(user):
    with sessions_lock:
        sessions[user] = hash_password(b"secret")
        return sessions[user]


def show_profile(user):
    with sessions_lock:
        token = sessions.get(user)
    return json.dumps([{"user": user, "token": token, "visit": visit} for visit in range(300)])


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        view = log_in if self.path == "/login" else show_profile
        body = view(self.client_address[1]).encode()
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 64


Server(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
