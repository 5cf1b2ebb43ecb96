"""peer.py PORT: answers each HTTP request after as many milliseconds as its path gives."""

import http.server
import sys
import time


class Delay(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(int(self.path[1:]) / 1000)
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 64


server = Server(("127.0.0.1", int(sys.argv[1])), Delay)
print("ready", flush=True)
server.serve_forever()
