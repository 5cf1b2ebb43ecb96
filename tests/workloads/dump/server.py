"""Servers on loopback that do or do not keep a client waiting. The argument names a function here.
Each prints its port, and later the id of every thread that took a request and hangs."""
import queue
import select
import socket
import sys
import threading
import time

listener = socket.create_server(("127.0.0.1", 0))
jobs = queue.SimpleQueue()


def start(function, *arguments):
    threading.Thread(target=function, args=arguments).start()


def hang():
    sys.stdout.write(f"hangs {threading.get_native_id()}\n")
    sys.stdout.flush()
    threading.Event().wait()


def take_jobs():
    while True:
        jobs.get()


def thread_per_client(serve):
    start(time.sleep, 1000)
    while True:
        start(serve, listener.accept()[0])


def unanswered():
    thread_per_client(lambda client: client.recv(100) and hang())


def backlog():
    hang()


def keep_alive():
    def serve(client):
        client.send(client.recv(100))
        threading.Event().wait()

    thread_per_client(serve)


def one_way(wait_for_input):
    """Hands each message to a pool's thread, and answers none."""
    start(take_jobs)
    client = listener.accept()[0]
    while True:
        wait_for_input(client)
        jobs.put(client.recv(100))


def one_way_read():
    one_way(lambda client: None)


def one_way_select():
    one_way(lambda client: select.select([listener, client], [], []))


def one_way_poll():
    def wait(client):
        poll = select.poll()
        for watched in (listener, client):
            poll.register(watched, select.POLLIN)
        poll.poll()

    one_way(wait)


def one_way_epoll():
    def wait(client):
        with select.epoll() as poll:
            poll.register(client, select.EPOLLIN)
            poll.poll()

    one_way(wait)


def with_logger():
    """A second thread runs for the request, so that either could be the one that hangs."""
    start(take_jobs)
    thread_per_client(lambda client: (jobs.put(client.recv(100)), threading.Event().wait()))


print("ready", listener.getsockname()[1], flush=True)
globals()[sys.argv[1]]()
