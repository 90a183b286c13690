#!/bin/sh
# Runs a flow in Node-RED with no editor and no web port, and leaves nothing behind.
home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
trap exit TERM
cp "$1" "$home/flows.json"
cat >"$home/settings.js" <<END
module.exports = {
  httpAdminRoot: false,
  httpNodeRoot: false,
  mqttReconnectTime: 1000,
  externalModules: {palette: {allowInstall: false}},  // so that it does not start npm
}
END
node-red --userDir "$home" --settings "$home/settings.js" flows.json &
wait $!
