// Connects OpenAPS's oref0 to MQTT. Every decision is oref0's. It is for a simulated patient, and no basis for treatment.
// @ts-check
const mqtt = require("mqtt");
const determineBasal = require("oref0/lib/determine-basal/determine-basal");
const tempBasals = require("oref0/lib/basal-set-temp");
const glucoseStatus = require("oref0/lib/glucose-get-last");
const calculate = require("oref0/lib/iob/calculate");
const insulinOnBoard = require("oref0/lib/iob/total");

/** @typedef {{date: number, insulin: number}} Treatment  Units above the pump's own rate, or below it. */
/** @typedef {{time: number, total: number, rate: number, minutes: number}} PumpStatus */

const STEP = 5 * 60_000;
const HOUR = 12 * STEP;
const basal = Number(process.env.BASAL);
const profile = {
  current_basal: basal,
  max_daily_basal: basal,
  max_basal: 3 * basal,
  max_iob: 2,
  min_bg: 120,
  max_bg: 120,
  sens: 80,
  carb_ratio: 25,
  dia: 6,
  curve: "rapid-acting",
};
const noMeals = { carbs: 0, mealCOB: 0, slopeFromMaxDeviation: 0, slopeFromMinDeviation: 0 };

/** @type {{date: number, glucose: number}[]} The latest first. */
let readings = [];
/** @type {Treatment[]} */
let treatments = [];
/** @type {PumpStatus | undefined} */
let last;

/**
 * What the pump has given since its last report is spread evenly over that time.
 * @param {PumpStatus} status
 * @returns {void}
 */
function record(status) {
  if (last && status.time > last.time) {
    const steps = Math.ceil((status.time - last.time) / STEP);
    const insulin = (status.total - last.total - (basal * (status.time - last.time)) / HOUR) / steps;
    for (let step = 0; step < steps; step++) {
      treatments.push({ date: last.time + step * STEP, insulin });
    }
  }
  if (!last || status.time > last.time) last = status;
  treatments = treatments.filter(({ date }) => date > status.time - profile.dia * HOUR);
}

/**
 * For each of the next four hours' steps: the insulin on board, and what it would be if the pump stopped now.
 * @param {number} now
 * @returns {object[]}
 */
function forecast(now) {
  const times = Array.from({ length: 48 }, (_, step) => now + step * STEP);
  const stopped = treatments.concat(times.map((date) => ({ date, insulin: (-basal * STEP) / HOUR })));
  return times.map((time) => ({
    ...insulinOnBoard({ treatments, profile, calculate }, new Date(time)),
    iobWithZeroTemp: insulinOnBoard({ treatments: stopped, profile, calculate }, new Date(time)),
  }));
}

// oref0 explains each decision at length on standard error.
console.error = () => {};
process.stderr.write = () => true;
process.on("uncaughtException", (error) => {
  console.log(error);
  process.exit(1);
});

const client = mqtt.connect(process.env.MQTT_URL ?? "mqtt://127.0.0.1:1883", { keepalive: 600, reconnectPeriod: 60_000 });
client.on("error", (error) => console.log(error.message));
client.subscribe(["diamh/+/glucose", "pump/status"]);
client.on("message", (topic, payload) => {
  const [message, now] = [JSON.parse(payload.toString()), Date.now()];
  if (topic !== "pump/status") {
    readings = [{ date: now, glucose: message.mgdl }, ...readings.slice(0, 11)];
    return;
  }
  record(message);
  if (readings.length === 0) return;
  const glucose = glucoseStatus(structuredClone(readings));
  const temp = { rate: message.rate, duration: message.minutes };
  const advice = determineBasal(glucose, temp, forecast(now), profile, undefined, noMeals, tempBasals, false);
  if (advice.error) throw new Error(advice.error);
  if (advice.rate !== undefined) {
    client.publish("pump/temp", JSON.stringify({ rate: advice.rate, minutes: advice.duration }));
  }
});
