#!/bin/bash
# Runs RabbitMQ 4.2.5 from conda-forge in the foreground, on loopback. Tests compare Lepus with it. Needs micromamba.
#
#   servers/rabbitmq/start.sh            downloads RabbitMQ the first time, then runs it
#   servers/rabbitmq/start.sh --install  only downloads it
#
# Settings, with their defaults: DATA_DIR=rabbitmq-data AMQP_PORT=25673 HTTP_PORT=35673 DIST_PORT=25674 EPMD_PORT=25675,
# and EXTRA_CONF (lines to add to rabbitmq.conf).
# It is ready when GET /api/overview on HTTP_PORT answers 200 for guest:guest.
set -eu
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/lepus-rabbitmq-4.2.5
amqp=${AMQP_PORT:-25673}
[ -x "$prefix/bin/rabbitmq-server" ] || micromamba create -y -q -p "$prefix" -c conda-forge rabbitmq-server=4.2.5 >&2
[ "${1:-}" != --install ] || exit 0

data=${DATA_DIR:-rabbitmq-data}
mkdir -p "$data"
data=$(cd "$data" && pwd)
[ -n "${DATA_DIR:-}" ] || echo '*' >"$data/.gitignore"
cat >"$data/rabbitmq.conf" <<CONF
listeners.tcp.1 = 127.0.0.1:$amqp
management.tcp.ip = 127.0.0.1
management.tcp.port = ${HTTP_PORT:-35673}
distribution.listener.interface = 127.0.0.1
${EXTRA_CONF:-}
CONF
echo '[rabbitmq_management,rabbitmq_consistent_hash_exchange,rabbitmq_shovel,rabbitmq_shovel_management].' >"$data/plugins"
export PATH=$prefix/bin:$PATH HOME=$data ERL_EPMD_ADDRESS=127.0.0.1 RABBITMQ_NODENAME=ref$amqp@localhost \
  RABBITMQ_DIST_PORT=${DIST_PORT:-25674} RABBITMQ_CONFIG_FILE=$data/rabbitmq.conf \
  RABBITMQ_ENABLED_PLUGINS_FILE=$data/plugins RABBITMQ_MNESIA_BASE=$data/db RABBITMQ_LOG_BASE=$data/log

# A port mapper that is left to RabbitMQ outlives it. This one ends with the script.
export ERL_EPMD_PORT=${EPMD_PORT:-25675}
trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT
epmd &
rabbitmq-server &
wait $!
