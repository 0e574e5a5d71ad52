// Logs through winston-loki, and fails if it is told to send anything again.
// Arguments: the server's URL, the table, and `json` or `protobuf`.

import winston from "winston";
import LokiTransport from "winston-loki";

const [host, table, encoding] = process.argv.slice(2);
const transport = new LokiTransport({
  host,
  json: encoding === "json",
  headers: { "X-Grainlog-Table": table, "X-Scope-OrgID": "shop" },
  labels: { app: "cart" },
  format: winston.format.printf((info) => info.message),
  interval: 0.1,
  onConnectionError: (error) => {
    console.error(error);
    process.exit(1);
  },
});
// It falls back to JSON if Snappy is missing.
if (transport.batcher.contentType !== (encoding === "json" ? "application/json" : "application/x-protobuf")) {
  throw new Error(`winston-loki does not send ${encoding}`);
}

const logger = winston.createLogger({ transports: [transport] });
logger.info("first é");
logger.info("x".repeat(1_100_000));
logger.warn("quoted", { labels: { path: 'say "hi"' } });
logger.error("last");
await transport.flush();
process.exit(0);
