//! rmqtt's broker with no plugins, on loopback, at the port that is given. Its limits are those that the benchmark
//! gives mosquitto.

use rmqtt::context::ServerContext;
use rmqtt::net::{Builder, Result};
use rmqtt::server::MqttServer;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> Result<()> {
    let port: u16 = std::env::args().nth(1).expect("a port").parse()?;
    let listener = Builder::new().laddr(([127, 0, 0, 1], port).into()).nodelay(true);
    let listener = listener.max_inflight(1000.try_into()?).max_mqueue_len(1_000_000);
    // Or it would turn clients away while the benchmark keeps the cores busy.
    let context = ServerContext::new().busy_check_enable(false).build().await;
    MqttServer::new(context).listener(listener.bind()?.tcp()?).build().run().await
}
