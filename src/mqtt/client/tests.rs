//! The client alone, with the test in the broker's place.

use super::*;
use crate::mqtt::Registry;

const SECOND: Duration = Duration::from_secs(1);

fn client(buffer: Option<Buffer>) -> Client {
    let back_off = Some((SECOND, Duration::from_secs(3)));
    Client::new(Rc::new(ClientOptions { keep_alive: SECOND, persistent: true, back_off, buffer }))
}

fn message(text: &str, qos: u8) -> Rc<Message> {
    Registry::of(&["a"]).message("t", text, qos)
}

/// The outputs of a call, in a few words each.
fn outputs<T>(call: impl FnOnce(&mut Vec<ClientOutput>) -> T) -> Vec<String> {
    let mut out = Vec::new();
    call(&mut out);
    let describe = |output| match output {
        ClientOutput::Send(ClientPacket::Publish { message, id, dup }) => {
            format!("publish {} id {id}{}", message.body.payload, if dup { " dup" } else { "" })
        }
        ClientOutput::Send(ClientPacket::Subscribe(_, all)) => {
            all.iter().map(|one| format!("subscribe {} qos {};", one.topics.filter, one.options.qos)).collect()
        }
        ClientOutput::Send(packet) => format!("{packet:?}").split(" {").next().unwrap().into(),
        ClientOutput::Received(delivery) => format!("received {}", delivery.message.body.payload),
        ClientOutput::SetTimer(wait, _) => format!("wait {wait}"),
        ClientOutput::Resent(message) => format!("resent {}", message.body.payload),
        ClientOutput::Lost(message) => format!("lost {}", message.body.payload),
        ClientOutput::Evicted(message) => format!("evicted {}", message.body.payload),
        other => format!("{other:?}"),
    };
    out.into_iter().map(describe).collect()
}

fn receive(client: &mut Client, packet: ServerPacket) -> Vec<String> {
    outputs(|out| client.receive(packet, out))
}

const RESUMED: ServerPacket = ServerPacket::ConnAck { session_present: true };
const CLOSED: ServerPacket = ServerPacket::Close(Reason::Fault);

#[test]
fn it_subscribes_once_to_each_filter_unless_the_broker_kept_its_session() {
    let filters = [("a/+", 0), ("b", 1), ("a/+", 2)].map(|(text, qos)| (Filter::parse(text).unwrap(), qos));
    let answer = |session_present| {
        let mut client = client(None);
        outputs(|out| client.connect(None, filters.to_vec(), out));
        receive(&mut client, ServerPacket::ConnAck { session_present })
    };
    assert_eq!(answer(false), ["IsConnected(true)", "subscribe a/+ qos 2;subscribe b qos 1;"]);
    assert_eq!(answer(true), ["IsConnected(true)"]);
}

#[test]
fn after_a_reconnect_it_resends_only_what_was_not_acknowledged() {
    let mut client = client(None);
    receive(&mut client, RESUMED);
    for (text, qos) in [("done", 1), ("open", 1), ("half", 2)] {
        outputs(|out| client.publish(message(text, qos), out));
    }
    receive(&mut client, ServerPacket::ack(Ack::Puback, 1));
    assert_eq!(receive(&mut client, ServerPacket::ack(Ack::Pubrec, 3)), ["Ack(Pubrel, 3)"]);
    receive(&mut client, CLOSED);
    assert_eq!(outputs(|out| client.publish(message("gone", 0), out)), ["lost gone"]);
    assert!(outputs(|out| client.publish(message("new", 1), out)).is_empty());
    assert_eq!(
        receive(&mut client, RESUMED),
        ["IsConnected(true)", "resent open", "publish open id 2 dup", "Ack(Pubrel, 3)", "publish new id 4"]
    );
}

#[test]
fn a_repeat_reaches_the_device_again_at_qos_1_and_not_at_qos_2() {
    let mut client = client(None);
    let mut deliver = |qos, dup| {
        let delivery = Delivery { message: message("x", qos), qos, retain: false, subscription_ids: None, session: 0 };
        receive(&mut client, ServerPacket::Publish { delivery, id: qos.into(), dup, age: Duration::ZERO })
    };
    assert_eq!(deliver(1, false), deliver(1, true));
    assert_eq!(deliver(2, true), ["received x", "Ack(Pubrec, 2)"]);
    assert_eq!(deliver(2, true), ["Ack(Pubrec, 2)"]);
}

#[test]
fn its_back_off_doubles_up_to_the_longest_and_starts_afresh_once_it_connects() {
    let mut client = client(None);
    assert_eq!([(); 3].map(|()| receive(&mut client, CLOSED).join("")), ["wait 1s", "wait 2s", "wait 3s"]);
    let stale = client.epoch;
    receive(&mut client, RESUMED);
    assert_eq!(receive(&mut client, CLOSED), ["IsConnected(false)", "wait 1s"]);
    assert!(outputs(|out| client.ring(stale, out)).is_empty());
    assert_eq!(outputs(|out| client.ring(client.epoch, out)), ["ShouldConnect"]);
}

#[test]
fn a_full_buffer_evicts_from_the_end_that_it_is_told_to() {
    for (drops_oldest, evicted, kept) in [(true, "evicted a", "publish b id 0"), (false, "evicted b", "publish a id 0")]
    {
        let mut client = client(Some(Buffer { room: 1, drops_oldest }));
        outputs(|out| client.publish(message("a", 0), out));
        assert_eq!(outputs(|out| client.publish(message("b", 0), out)), [evicted]);
        assert_eq!(receive(&mut client, RESUMED), ["IsConnected(true)", "ShouldFlush"]);
        assert_eq!(outputs(|out| while client.flush_one(out) {}), [kept]);
    }
}

#[test]
fn sleep_sends_a_disconnect_and_a_power_cut_does_not_and_neither_reconnects() {
    let mut client = client(None);
    receive(&mut client, RESUMED);
    assert_eq!(outputs(|out| client.sleep(Some(SECOND), out)), ["Disconnect", "IsConnected(false)", "wait 1s"]);
    assert!(receive(&mut client, CLOSED).is_empty());
    assert_eq!(outputs(|out| client.wake(out)), ["ShouldConnect"]);
    receive(&mut client, RESUMED);
    assert_eq!(outputs(|out| client.power_off(out)), ["Close(Closed)", "IsConnected(false)"]);
    assert!(receive(&mut client, CLOSED).is_empty());
}

#[test]
fn it_gives_up_a_connection_on_which_a_ping_or_its_connect_goes_unanswered() {
    let mut client = client(None);
    receive(&mut client, RESUMED);
    assert_eq!(outputs(|out| client.begin_pinging(Duration::from_micros(300_000), out)), ["wait 300ms"]);
    let ring = |client: &mut Client| outputs(|out| client.ring(client.epoch, out));
    assert_eq!(ring(&mut client), ["wait 1s", "PingReq"]);
    receive(&mut client, ServerPacket::PingResp);
    assert_eq!(ring(&mut client), ["wait 1s", "PingReq"]);
    assert_eq!(ring(&mut client), ["Close(Closed)", "IsConnected(false)", "wait 1s"]);
    assert_eq!(outputs(|out| client.connect(None, Vec::new(), out)), ["wait 1s", "Connect(Connect"]);
    assert_eq!(ring(&mut client), ["Close(Closed)", "wait 2s"]);
}

#[test]
fn what_comes_on_an_earlier_connection_is_ignored() {
    let mut client = client(None);
    for _ in 0..2 {
        receive(&mut client, CLOSED);
        outputs(|out| client.connect(None, Vec::new(), out));
    }
    assert!(outputs(|out| client.receive_on(1, RESUMED, out)).is_empty());
    assert_eq!(outputs(|out| client.receive_on(2, RESUMED, out)), ["IsConnected(true)"]);
}
