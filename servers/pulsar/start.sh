#!/bin/bash
# Runs Apache Pulsar standalone in the foreground, on loopback, with its journal synced. Needs Java 17 and Maven.
#
#   servers/pulsar/start.sh            downloads Pulsar the first time, then runs it
#   servers/pulsar/start.sh --install  only downloads it
#
# Settings, with their defaults: DATA_DIR=pulsar-data BROKER_PORT=6650 WEB_PORT=8080 BOOKIE_PORT=3181,
# EXTRA_CONF (lines that override standalone.conf) and JAVA_OPTS.
# It is ready when GET /admin/v2/namespaces/public/default on WEB_PORT answers 200.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
data=${DATA_DIR:-pulsar-data}
lib=${XDG_CACHE_HOME:-$HOME/.cache}/lepus-pulsar-4.2.4

need() { command -v "$1" >/dev/null || { echo "Pulsar needs $2, but $1 is not on the PATH" >&2; exit 1; }; }
need java "Java 17 or later"
if [ ! -d "$lib" ]; then
  need mvn Maven
  echo "Downloading Pulsar into $lib" >&2
  mvn -B -q -f "$here/pom.xml" package -Dlib="$lib.part" >&2
  mv "$lib.part" "$lib"
fi
[ "${1:-}" != --install ] || exit 0

mkdir -p "$data"
[ -n "${DATA_DIR:-}" ] || echo '*' >"$data/.gitignore"
{
  cat "$here/standalone.conf"
  echo "brokerServicePort=${BROKER_PORT:-6650}"
  echo "webServicePort=${WEB_PORT:-8080}"
  echo "${EXTRA_CONF:-}"
} >"$data/standalone.conf"

opens=()
for p in java.base/{java.io,java.nio,java.util.zip,sun.net,jdk.internal.misc,jdk.internal.platform} \
  java.management/sun.management jdk.management/com.sun.management.internal; do
  opens+=("--add-opens=$p=ALL-UNNAMED")
done
drivers=org.apache.pulsar.metadata.bookkeeper

read -ra java_opts <<<"${JAVA_OPTS:-}"

echo "Starting Pulsar on pulsar://127.0.0.1:${BROKER_PORT:-6650} and http://127.0.0.1:${WEB_PORT:-8080}, with its data in $data" >&2
cd "$data"
exec java -Xms256m -Xmx2g -XX:MaxDirectMemorySize=2g "${opens[@]}" ${java_opts[@]+"${java_opts[@]}"} \
  -Djava.net.preferIPv4Stack=true -Dio.netty.tryReflectionSetAccessible=true \
  -Dlog4j.configurationFile="$here/log4j2.properties" -Dlog4j.shutdownHookEnabled=false -Dlog4j2.is.webapp=false \
  -Dbookkeeper.metadata.bookie.drivers=$drivers.PulsarMetadataBookieDriver \
  -Dbookkeeper.metadata.client.drivers=$drivers.PulsarMetadataClientDriver \
  -cp "$lib/*" org.apache.pulsar.PulsarStandaloneStarter \
  --config standalone.conf --no-functions-worker --no-stream-storage \
  --advertised-address 127.0.0.1 --bookkeeper-port "${BOOKIE_PORT:-3181}" \
  --metadata-dir metadata --bookkeeper-dir bookkeeper
