//! A client on rumqttc's defaults, which subscribes once and goes on polling after an error.

use rumqttc::{Client, MqttOptions, QoS};

fn main() {
    let [host, port] = ["MQTT_HOST", "MQTT_PORT"].map(|name| std::env::var(name).expect("the rig sets it"));
    let options = MqttOptions::new("sample", host, port.parse().expect("a port"));
    let (client, mut connection) = Client::new(options, 10);
    client.subscribe("commands/+", QoS::AtLeastOnce).expect("the queue has room");
    connection.iter().for_each(drop);
}
