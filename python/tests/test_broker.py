import contextlib
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from mqrig import MqrigError, MqrigWarning, WaitTimeout, _events


@pytest.fixture
def broker(mqrig):
    return mqrig.broker()


@pytest.fixture
def bell(broker):
    """A client that repeats on `out` what it gets on `in`."""
    client = Client(CallbackAPIVersion.VERSION2, "bell")
    client.reconnect_delay_set(0.05, 0.05)
    client.on_connect = lambda *_: client.subscribe("in")
    client.on_message = lambda _, __, message: client.publish("out", message.payload)
    client.connect(broker.host, broker.port)
    client.loop_start()
    broker.wait_for_event("subscribed", client="bell")
    yield client
    client.disconnect()
    client.loop_stop()


def send(client, topic, payload=""):
    client.publish(topic, payload, qos=1).wait_for_publish(10)


def is_listening(broker_port):
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", broker_port)):
        return True
    return False


def test_a_message_that_a_fault_drops_is_not_among_the_messages(broker, bell):
    broker.fault("drop first 1 topic door/ring")
    for press in "123":
        send(bell, "door/ring", press)
    assert [message.text for message in broker.messages] == ["2", "3"]
    first = broker.wait_for("door/+")
    assert (first.json(), first.sender, first.qos, first.retain) == (2, "bell", 1, False)
    assert broker.wait_for("door/#").text == "3"


def test_a_fault_lasts_for_its_block_and_counts_its_hits(broker, bell):
    with broker.fault("drop to bell") as loss:
        broker.publish("in", "lost")
    broker.publish("in", "kept")
    assert broker.wait_for().text == "kept"
    loss.remove()
    broker.close()
    assert loss.hits == 1 and len(broker.messages) == 1


@pytest.mark.parametrize(
    ("payload", "expected"),
    [(b"\xff\n", b"\xff\n"), ("é\u2028\n", "é\u2028\n".encode()), ("1e21", b"1e21"), ({"a": None}, b'{"a":null}')],
)
def test_a_payload_keeps_its_bytes(broker, bell, payload, expected):
    broker.publish("in", payload)
    assert broker.wait_for("out").payload == expected


def test_a_wait_does_not_take_what_came_before_the_fault(broker, bell):
    with broker.fault("disconnect bell for 1h"):
        broker.wait_for_event("disconnected", client="bell")
        with pytest.raises(WaitTimeout, match=r"bell connected  \(before the last fault\)"):
            broker.wait_for_event("connected", timeout=0.1)
    assert broker.wait_for_event("connected")["client"] == "bell"


def test_a_wait_in_vain_says_what_was_seen(broker, bell):
    broker.fault("drop topic door/ring")
    send(bell, "door/ring", "\x1b[2J")
    send(bell, "door/knock", "1")
    assert broker.wait_for("door/#", lambda message: message.json() == 1).topic == "door/knock"
    with pytest.raises(WaitTimeout) as raised:
        broker.wait_for("door/ring", timeout=0.1)
    text = str(raised.value)
    assert text.startswith("no message on `door/ring` reached the broker within 0.1s")
    assert "bell sent door/ring \\x1b[2J" in text and "bell dropped door/ring `drop topic door/ring" in text


def test_a_bad_request_is_an_error_and_the_broker_goes_on(broker, bell):
    with pytest.raises(MqrigError, match="did you mean `drop`"):
        broker.fault("dorp 10%")
    with pytest.raises(MqrigError, match="only for receiving"):
        broker.publish("in/#")
    with pytest.raises(ValueError, match="not a topic filter"):
        broker.wait_for("door/#/ring")
    broker.publish("in", 1)
    assert broker.wait_for("out").json() == 1


def test_threads_can_share_a_broker(broker, bell):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: broker.publish("in", number), range(40)))
        assert sorted(pool.map(lambda _: broker.wait_for("out").json(), range(40))) == list(range(40))


def test_too_many_events_are_an_error_and_not_a_shorter_list(broker, monkeypatch):
    monkeypatch.setattr(_events, "MOST_EVENTS", 3)
    for _ in range(2):
        broker.publish("in")
    with pytest.raises(MqrigError, match="no more than 3 events"):
        _ = broker.messages


def test_a_broker_that_cannot_start_gives_mqrigs_error(mqrig, broker):
    with pytest.raises(MqrigError, match="cannot listen"):
        mqrig.broker(port=broker.port)
    with pytest.raises(MqrigError, match="did you mean `delay`"):
        mqrig.broker(faults=["dely 1s"])


def test_closing_frees_the_port_and_warns_of_a_fault_that_never_fired(mqrig):
    with pytest.warns(MqrigWarning, match="`drop from nobody.*` never fired"), mqrig.broker() as broker:
        broker.fault("drop from nobody")
        assert broker.host == "127.0.0.1" and is_listening(broker.port)
    assert not is_listening(broker.port)
    with pytest.raises(MqrigError, match="closed"):
        broker.publish("in")


def test_a_broker_that_dies_ends_a_wait_at_once_and_is_an_error(broker):
    broker._channel._process.kill()
    with pytest.raises(WaitTimeout, match="before the broker ended"):
        broker.wait_for(timeout=600)
    with pytest.raises(MqrigError, match="ended with exit code"):
        broker.fault("drop")


def test_a_broker_does_not_outlive_a_test_that_is_killed():
    script = "import mqrig, os; print(mqrig.Rig().broker().port, flush=True); os._exit(1)"
    port = int(subprocess.run([sys.executable, "-c", script], capture_output=True).stdout)
    deadline = time.monotonic() + 30
    while is_listening(port):
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("topic_filter", "matched"),
    [
        ("#", "a a/ a/b a/b/c"),
        ("a/#", "a a/ a/b a/b/c"),
        ("+/+", "a/ a/b"),
        ("a/+/#", "a/ a/b a/b/c"),
        ("$x/+", "$x/b"),
    ],
)
def test_a_filter_matches_as_a_subscription_does(topic_filter, matched):
    topics = ["a", "a/", "a/b", "a/b/c", "$x/b"]
    assert " ".join(filter(_events.topic_matcher(topic_filter), topics)) == matched


def test_a_failed_test_shows_what_its_broker_saw_and_the_broker_is_closed_for_it(pytester):
    pytester.makepyfile(
        """
        from pathlib import Path

        def test_it(mqrig):
            broker = mqrig.broker()
            Path("port").write_text(str(broker.port))
            broker.publish("door/ring", "once")
            assert broker.messages
        """
    )
    result = pytester.runpytest()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*- mqrig -*", "*acceptance-test sent door/ring once"])
    assert not is_listening(int((pytester.path / "port").read_text()))
