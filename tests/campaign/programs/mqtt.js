// A client on MQTT.js's defaults.
const client = require("mqtt").connect(process.env.MQTT_URL);
client.on("error", (error) => console.log(error.message));
client.subscribe("commands/+", { qos: 1 });
