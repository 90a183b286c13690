"""A small MQTT 3.1.1 client with no library. It is sound, but for the flaw that its argument names."""

import json
import os
import select
import socket
import sys
import time

FLAW = sys.argv[1]
KEEP_ALIVE = int(sys.argv[2]) if len(sys.argv) > 2 else 10
ADDRESS = (os.environ["MQTT_HOST"], int(os.environ["MQTT_PORT"]))
unacknowledged = {}
connections = 0


def text(words):
    return len(words).to_bytes(2, "big") + words.encode()


def send(link, first, body=b""):
    link.sendall(bytes([first, len(body)]) + body)


def read(link, size):
    data = b""
    while len(data) < size:
        piece = link.recv(size - len(data))
        if not piece or (FLAW == "takes-split-packets" and len(piece) < size < 1000):
            raise ConnectionError
        data += piece
    return data


def read_packet(link):
    first, length = read(link, 1)[0], 0
    for shift in (0, 7, 14, 21):
        byte = read(link, 1)[0]
        length |= (byte & 127) << shift
        if byte < 128:
            break
    return first, read(link, length)


def handle(link, first, body):
    if first >> 4 == 4:
        unacknowledged.pop(body, None)
    if first >> 4 == 3:
        start = 2 + int.from_bytes(body[:2], "big")
        try:
            json.loads(body[start + 2 :])
        except ValueError:
            if FLAW == "survives-payloads":
                raise
        send(link, 0x40, body[start : start + 2])


def connect(link):
    global connections
    send(
        link,
        0x10,
        text("MQTT") + b"\x04\x24" + KEEP_ALIVE.to_bytes(2, "big") + text("a") + text("status") + text("off"),
    )
    if read_packet(link)[1][1] != 0:
        raise ConnectionError
    connections += 1
    if connections == 1 or FLAW != "resubscribes":
        send(link, 0x82, b"\xff\xff" + text("commands/+") + b"\x01")
    if connections == 1 or FLAW != "undoes-will":
        send(link, 0x31, text("status") + b"on")
    for body in unacknowledged.values() if FLAW != "resends" else ():
        send(link, 0x32 if FLAW == "follows-protocol" else 0x3A, body)
    number = connections.to_bytes(2, "big")
    unacknowledged[number] = text("hello") + number + b"1"
    send(link, 0x32, unacknowledged[number])


def serve(link):
    period = KEEP_ALIVE * (2 if FLAW == "keeps-alive" else 1)
    next_ping, is_answered = time.monotonic() + period, True
    while True:
        if select.select([link], [], [], max(0, next_ping - time.monotonic()))[0]:
            first, body = read_packet(link)
            is_answered |= first == 0xD0
            handle(link, first, body)
        elif is_answered or FLAW == "notices-silence":
            send(link, 0xC0)
            next_ping, is_answered = time.monotonic() + period, False
        else:
            raise TimeoutError


wait = 0.5
while True:
    try:
        with socket.create_connection(ADDRESS, timeout=KEEP_ALIVE) as link:
            connect(link)
            wait = 0.5
            serve(link)
    except OSError as error:
        if FLAW == "starts-before-broker" and connections == 0 and isinstance(error, ConnectionRefusedError):
            raise
        if FLAW == "reconnects" and isinstance(error, ConnectionResetError):
            raise
    time.sleep(0.1 if FLAW == "backs-off" else wait)
    wait = min(wait * 2, 4)
