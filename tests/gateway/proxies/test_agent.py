"""SPOP without a proxy: what no recipe sends, and the connection's life."""

import asyncio
import contextlib
import random
from unittest import mock

import pytest
from proxy_servers import TOKEN, faulty_service
from runtime_servers import ATTACK_QUERY, PATIENCE, PNG, connect

from xssguard.gateway.proxies.agent import Agent
from xssguard.gateway.proxies.connections import SpopConnection
from xssguard.gateway.proxies.spop import Frame, FrameError, Kind, write_items, write_number
from xssguard.gateway.tokens import Token
from xssguard.transport.enforcer import Enforcer


def text(data):
    return write_number(len(data)) + data


def notify(name=b"xssguard", **changed):
    said = {"token": TOKEN.encode(), "method": b"POST", "target": b"/", "headers": b""}
    said |= {"whole": True, "body": b""} | changed
    fixed = {True: b"\x11", None: b"\0"}
    items = [
        text(key.encode()) + (fixed.get(value) or b"\x09" + text(value))
        for key, value in said.items()
    ]
    frame = b"\3\0\0\0\1\7\1" + text(name) + bytes([len(items)]) + b"".join(items)
    return len(frame).to_bytes(4) + frame


def read_frame(stream):
    return stream.read(int.from_bytes(stream.read(4)))


def status_of(ack):
    start = b"\x67\0\0\0\1\7\1\1\3\2"
    assert ack.startswith(start)
    size = 9 if ack[len(start) + 8] < 240 else 10
    return Frame(ack[:7] + ack[len(start) :][:size]).items()[b"status"]


@contextlib.contextmanager
def greeted(service, most=16380):
    with connect(service.port) as connection, connection.makefile("rwb") as stream:
        stream.write(write_items(Kind.HELLO, {"supported-versions": "2.0", "max-frame-size": most}))
        stream.flush()
        assert Frame(read_frame(stream)).items()[b"max-frame-size"] == most
        yield connection, stream


@pytest.mark.parametrize(
    ("number", "size"),
    [(0, 1), (239, 1), (240, 2), (2287, 2), (2288, 3), (264431, 3), (264432, 4), (33818864, 5)],
)
def test_numbers_have_the_lengths_that_the_specification_gives(number, size):
    assert len(write_number(number)) == size
    assert Frame(write_items(Kind.HELLO, {"a": number})[4:]).items() == {b"a": number}


def test_damaged_frames_raise_nothing_else():
    chance, whole, refused = random.Random(0), notify(body=b"a=b")[4:], 0
    for _ in range(3000):
        damaged = bytearray(whole[: chance.randint(1, 2 * len(whole))])
        damaged[chance.randrange(len(damaged))] = chance.randrange(256)
        try:
            Frame(bytes(damaged)).message()
        except FrameError:
            refused += 1
    assert 0 < refused < 3000


def test_every_question_gets_its_answer_on_one_connection(decider):
    questions = [
        (notify(), 200),
        (notify(token=b"wrong", body=bytes(500_000)), 401),
        (notify(b"other"), 400),
        (notify(headers=None), 400),
        (notify(extra=b"a" * 200_000), 431),
        (notify(whole=None), 413),
        (notify(body=PNG + bytes(4_000_000)), 413),
        (notify(body=PNG + bytes(2_000_000)), 200),
        (notify(target=f"/?{ATTACK_QUERY}".encode()), 403),
    ]
    with greeted(decider) as (connection, stream):
        for question, status in questions:
            connection.sendall(question)
            assert status_of(read_frame(stream)) == status


def test_questions_may_come_together_and_none_waits_for_a_slow_one(decider):
    upload = notify(headers=b"Content-Type: image/png", body=PNG + bytes(600_000))
    attack = notify(target=f"/?{ATTACK_QUERY}".encode())
    with greeted(decider) as (connection, stream):
        connection.sendall(notify(target=b"/endless") + upload + attack + notify() + upload)
        assert sorted(status_of(read_frame(stream)) for _ in range(4)) == [200, 200, 200, 403]


def test_question_may_come_in_pieces(decider):
    with greeted(decider) as (connection, stream), greeted(decider) as (other, others):
        for byte in notify(target=f"/?{ATTACK_QUERY}".encode()):
            connection.sendall(bytes([byte]))
            # An answer on the other connection shows that the byte has been read.
            other.sendall(notify())
            assert status_of(read_frame(others)) == 200
        assert status_of(read_frame(stream)) == 403


def test_idle_connection_is_dropped_but_not_while_a_verdict_is_due(guard):
    async def scenario():
        dropped = asyncio.Event()
        transport = mock.Mock(is_closing=dropped.is_set, abort=dropped.set)
        connection = SpopConnection(transport, Agent(Enforcer(guard), Token(None)), set(), 1e-3)
        connection.data_received(notify(body=b"tea " * 10_000) + notify()[:-1])
        await asyncio.wait_for(dropped.wait(), PATIENCE)
        return [status_of(call.args[0][4:]) for call in transport.write.call_args_list]

    assert asyncio.run(scenario()) == [200]


def test_page_that_does_not_fit_is_left_out(decider):
    with greeted(decider, 256) as (connection, stream):
        connection.sendall(notify(target=f"/?{ATTACK_QUERY}".encode()))
        ack = read_frame(stream)
    assert (status_of(ack), b"x_incident_id" in ack, len(ack) <= 256) == (403, True, True)


@pytest.mark.parametrize("sent", [bytes(4), b"\0\0\0\7\1\0\0\0\1\0\0", b"\0\0\0\7\3\0\0\0\0\0\0"])
def test_bad_frame_ends_the_connection_with_a_reason(decider, sent):
    with connect(decider.port) as connection, connection.makefile("rb") as stream:
        connection.sendall(sent)
        goodbye = Frame(read_frame(stream))
        assert (goodbye.kind, goodbye.items()[b"status-code"], stream.read()) == (102, 4, b"")


def test_shutdown_answers_the_question_in_hand_and_waits_for_no_idle_proxy(tmp_path):
    question = notify(headers=b"Content-Type: image/png", body=PNG + bytes(20_000_000))
    with (
        faulty_service(tmp_path, "[server]\nshutdown_seconds = 600") as service,
        greeted(service) as (_, idle),
        greeted(service) as (connection, stream),
    ):
        # More than the system buffers, so the service has begun to read it.
        connection.sendall(question[:-1])
        service.process.terminate()
        assert idle.read() == b""
        connection.sendall(question[-1:])
        assert (status_of(read_frame(stream)), stream.read()) == (200, b"")
        assert service.process.wait(60) == 0
        assert "ERROR" not in service.log()
