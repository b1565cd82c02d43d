# shellcheck shell=bash disable=SC2154,SC2086 # `servers` sets the variables; *_OPTIONS hold several words
# create_NAME sets a server up and publishes its URL. launch_NAME starts it on its data and waits for it.

# shellcheck disable=SC2034 # `servers` checks that these are installed
declare -A programs=([postgres]=psql [pgbouncer]=pgbouncer [mariadb]=mariadbd [replica]=mariadbd
    [mysql]="$conda/mysql/bin/mysqld" [redis]=redis-server [valkey]="$conda/valkey/bin/valkey-server"
    [cluster]=redis-server [rabbitmq]=/usr/lib/rabbitmq/bin/rabbitmq-server)

# The password needs escaping in a URL, so that every test covers that.
password='p@ss/w0rd'
escaped='p%40ss%2Fw0rd'
login=idtally:$escaped@127.0.0.1

# PostgreSQL and PgBouncer refuse to run as root.
unprivileged=()
[ "$(id -u)" -ne 0 ] || unprivileged=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups)

own() {
    [ "$(id -u)" -ne 0 ] || chown nobody "$@"
}

quietly() {
    "$@" >"$dir/setup-$BASHPID.out" 2>&1 || { cat "$dir/setup-$BASHPID.out" && false; }
}

make_certificate() {
    quietly openssl req -x509 -newkey rsa:2048 -nodes -days 30 -subj /CN=127.0.0.1 \
        -addext subjectAltName=IP:127.0.0.1,DNS:127.0.0.1 -keyout "$dir/key.pem" -out "$dir/cert.pem" >&2
    own "$dir/key.pem" "$dir/cert.pem"
    publish IDT_TLS_CA "$dir/cert.pem"
}

create_postgres() {
    mkdir "$dir/postgres"
    echo "$password" >"$dir/password"
    own "$dir/postgres" "$dir/password"
    quietly env -C / "${unprivileged[@]}" "$(pg_config --bindir)/initdb" -D "$dir/postgres" -U idtally \
        --pwfile="$dir/password" -A scram-sha-256 -E UTF8 --no-locale -N
    echo "${POSTGRES_OPTIONS:-}" >"$dir/postgres.options"
    launch_postgres
    quietly psql -X "postgresql://$login:$base/postgres" -c 'CREATE DATABASE idtally'
    publish IDT_POSTGRES_URL "postgresql://$login:$base/idtally"
}

launch_postgres() {
    local options
    options=$(cat "$dir/postgres.options")
    spawn postgres env -C / "${unprivileged[@]}" "$(pg_config --bindir)/postgres" -D "$dir/postgres" \
        -h 127.0.0.1 -p "$base" -k '' -c max_connections=200 \
        -c ssl=on -c ssl_cert_file="$dir/cert.pem" -c ssl_key_file="$dir/key.pem" $options
    await postgres "$(pg_config --bindir)/pg_isready" -h 127.0.0.1 -p "$base" -U idtally -d postgres
}

create_pgbouncer() {
    echo "\"idtally\" \"$password\"" >"$dir/pgbouncer.users"
    cat >"$dir/pgbouncer.ini" <<INI
[databases]
* = host=127.0.0.1 port=$base
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $((base + 1))
unix_socket_dir =
auth_type = scram-sha-256
auth_file = $dir/pgbouncer.users
pool_mode = transaction
server_round_robin = 1
server_login_retry = 0.1
max_client_conn = 300
client_tls_sslmode = allow
client_tls_cert_file = $dir/cert.pem
client_tls_key_file = $dir/key.pem
INI
    own "$dir/pgbouncer.ini" "$dir/pgbouncer.users"
    launch_pgbouncer
    publish IDT_PGBOUNCER_URL "postgresql://$login:$((base + 1))/idtally"
}

launch_pgbouncer() {
    spawn pgbouncer "${unprivileged[@]}" pgbouncer "$dir/pgbouncer.ini"
    await pgbouncer psql -X "postgresql://$login:$((base + 1))/idtally" -c 'SELECT 1'
}

# as_admin NAME SQL
as_admin() {
    mariadb --no-defaults -S "$dir/$1.sock" -uroot -e "$2"
}

# launch_mysqld NAME PORT PROGRAM ARGUMENT...
launch_mysqld() {
    local options
    options=$(cat "$dir/$1.options")
    rm -f "$dir/$1.sock.lock"
    spawn "$1" "$3" --no-defaults --user="$(id -un)" --datadir="$dir/$1" --tmpdir="$dir/$1" \
        --bind-address=127.0.0.1 --port="$2" --socket="$dir/$1.sock" --skip-name-resolve \
        --max-connections=300 --max-connect-errors=1000000 --character-set-server=utf8mb4 \
        --ssl-cert="$dir/cert.pem" --ssl-key="$dir/key.pem" "${@:4}" $options
    await "$1" as_admin "$1" 'SELECT 1'
}

# add_account NAME PORT
add_account() {
    as_admin "$1" "SET sql_log_bin = 0; CREATE DATABASE idtally;
        CREATE USER idtally@'127.0.0.1' IDENTIFIED BY '$password';
        GRANT ALL ON *.* TO idtally@'127.0.0.1' WITH GRANT OPTION"
    publish "IDT_${1^^}_URL" "mysql://$login:$2/idtally"
}

# create_mariadbd NAME PORT
create_mariadbd() {
    mkdir "$dir/$1"
    quietly mariadb-install-db --no-defaults --user="$(id -un)" --datadir="$dir/$1" --tmpdir="$dir/$1" \
        --auth-root-authentication-method=normal --skip-test-db --skip-name-resolve
    echo "${MARIADB_OPTIONS:-}" >"$dir/$1.options"
    "launch_$1"
    # The port is open to every local user, so root may come in by the socket alone.
    as_admin "$1" "SET sql_log_bin = 0; DROP USER IF EXISTS root@'127.0.0.1', root@'::1'"
    add_account "$1" "$2"
}

create_mariadb() {
    create_mariadbd mariadb $((base + 2))
}

launch_mariadb() {
    local binlog=()
    [ ! -f "$dir/binlog" ] || binlog=(--log-bin=binlog --binlog-format=ROW)
    launch_mysqld mariadb $((base + 2)) mariadbd --server-id=1 "${binlog[@]}"
}

create_replica() {
    create_mariadbd replica $((base + 3))
    as_admin replica "CHANGE MASTER TO master_host = '127.0.0.1', master_port = $((base + 2)),
        master_user = 'idtally', master_password = '$password', master_use_gtid = slave_pos,
        master_connect_retry = 1; START SLAVE"
}

launch_replica() {
    launch_mysqld replica $((base + 3)) mariadbd --server-id=2
}

create_mysql() {
    quietly "$conda/mysql/bin/mysqld" --no-defaults --initialize-insecure --user="$(id -un)" \
        --datadir="$dir/mysql"
    echo "${MYSQL_OPTIONS:-}" >"$dir/mysql.options"
    launch_mysql
    add_account mysql $((base + 4))
}

launch_mysql() {
    launch_mysqld mysql $((base + 4)) "$conda/mysql/bin/mysqld" --mysqlx=OFF --performance-schema=OFF \
        --tmpdir="$dir"
}

# redis_says PORT TEXT COMMAND...
redis_says() {
    [[ $(REDISCLI_AUTH=$password redis-cli -h 127.0.0.1 -p "$1" "${@:3}") == *"$2"* ]]
}

# launch_redisd NAME PORT PROGRAM ARGUMENT...
# An append-only file that is written before each reply outlives SIGKILL without a sync.
launch_redisd() {
    local options
    [ -d "$dir/$1" ] || { mkdir "$dir/$1" && echo "${REDIS_OPTIONS:-}" >"$dir/$1.options"; }
    options=$(cat "$dir/$1.options")
    spawn "$1" "$3" --bind 127.0.0.1 --port "$2" --dir "$dir/$1" --requirepass "$password" \
        --unixsocket "$dir/$1.sock" \
        --save '' --appendonly yes --appendfsync no --auto-aof-rewrite-min-size 1gb "${@:4}" $options
    await "$1" redis_says "$2" PONG ping
}

create_redis() {
    launch_redis
    publish IDT_REDIS_URL "redis://:$escaped@127.0.0.1:$((base + 5))"
    publish IDT_REDIS_TLS_URL "rediss://:$escaped@127.0.0.1:$((base + 6))"
}

launch_redis() {
    launch_redisd redis $((base + 5)) redis-server --tls-port $((base + 6)) --tls-auth-clients no \
        --tls-cert-file "$dir/cert.pem" --tls-key-file "$dir/key.pem"
}

create_valkey() {
    launch_valkey
    publish IDT_VALKEY_URL "redis://:$escaped@127.0.0.1:$((base + 7))"
}

launch_valkey() {
    launch_redisd valkey $((base + 7)) "$conda/valkey/bin/valkey-server"
}

create_cluster() {
    for node in 1 2 3; do launch_node $node; done
    REDISCLI_AUTH=$password quietly redis-cli --cluster-yes --cluster create \
        127.0.0.1:$((base + 8)) 127.0.0.1:$((base + 9)) 127.0.0.1:$((base + 10))
    await_cluster
    for node in 1 2 3; do
        publish "IDT_CLUSTER${node}_URL" "redis://:$escaped@127.0.0.1:$((base + 7 + node))"
    done
    publish IDT_CLUSTER_URL "redis://:$escaped@127.0.0.1:$((base + 8))"
}

launch_node() {
    launch_redisd "cluster$1" $((base + 7 + $1)) redis-server --cluster-enabled yes \
        --cluster-port $((base + 10 + $1))
}
launch_cluster1() { launch_node 1; }
launch_cluster2() { launch_node 2; }
launch_cluster3() { launch_node 3; }

await_cluster() {
    for node in 1 2 3; do
        await "cluster$node" redis_says $((base + 7 + node)) cluster_state:ok cluster info
    done
}

create_rabbitmq() {
    mkdir "$dir/rabbitmq"
    echo '[rabbitmq_consistent_hash_exchange].' >"$dir/rabbitmq/plugins"
    cat >"$dir/rabbitmq/rabbitmq.conf" <<CONF
listeners.tcp.1 = 127.0.0.1:$((base + 14))
listeners.ssl.1 = 127.0.0.1:$((base + 15))
ssl_options.certfile = $dir/cert.pem
ssl_options.keyfile = $dir/key.pem
default_user = idtally
default_pass = $password
CONF
    spawn epmd epmd -address 127.0.0.1 -port $((base + 16))
    await epmd epmd -port $((base + 16)) -names
    launch_rabbitmq
    publish IDT_RABBITMQ_URL "amqp://$login:$((base + 14))"
    publish IDT_RABBITMQ_TLS_URL "amqps://$login:$((base + 15))"
}

# Fills `rabbitmq` with the start of a command line. The programs on the PATH are wrappers for the system's
# own broker, so those behind them are used.
rabbitmq_environment() {
    local home=$dir/rabbitmq loopback='-kernel inet_dist_use_interface {127,0,0,1}'
    rabbitmq=(env -C "$home" HOME="$home" PATH="/usr/lib/rabbitmq/bin:$PATH" ERL_FLAGS="$loopback"
        ERL_EPMD_ADDRESS=127.0.0.1 ERL_EPMD_PORT=$((base + 16)) RABBITMQ_DIST_PORT=$((base + 17))
        RABBITMQ_CTL_DIST_PORT_MIN=$((base + 18)) RABBITMQ_CTL_DIST_PORT_MAX=$((base + 19))
        RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS="$loopback +sbwt none +sbwtdcpu none +sbwtdio none"
        RABBITMQ_NODENAME=idtally@localhost RABBITMQ_CONF_ENV_FILE="$home/none"
        RABBITMQ_CONFIG_FILE="$home/rabbitmq.conf" RABBITMQ_ENABLED_PLUGINS_FILE="$home/plugins"
        RABBITMQ_PID_FILE="$home/pid" RABBITMQ_MNESIA_BASE="$home/data" RABBITMQ_LOG_BASE="$home/log")
}

launch_rabbitmq() {
    rabbitmq_environment
    : >"$dir/rabbitmq.log"
    spawn rabbitmq "${rabbitmq[@]}" rabbitmq-server
    await rabbitmq grep -q 'completed with' "$dir/rabbitmq.log"
}

# limit_rabbitmq FRACTION: of the machine's memory, past which the broker raises an alarm.
limit_rabbitmq() {
    rabbitmq_environment
    quietly "${rabbitmq[@]}" rabbitmqctl set_vm_memory_high_watermark "$1"
}
