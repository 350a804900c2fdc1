# The trusted client and the untrusted server. Only the client sees tables and keys. See docs/guides/server.md.
x-common: &common
  environment:
    TACIT_TOKEN: ${TACIT_TOKEN:?set TACIT_TOKEN to a long random word}
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  server:
    <<: *common
    build: { context: ., target: server }
    volumes: ["data:/data"]
    read_only: true
    restart: unless-stopped
    # Longer than the server's own --grace-seconds.
    stop_grace_period: 40s
    healthcheck:
      test: ["CMD", "bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/8000 && printf 'GET /healthz HTTP/1.0\\r\\n\\r\\n' >&3 && grep -q 'status.*ok' <&3"]
      interval: 5s

  client:
    <<: *common
    build: { context: ., target: client }
    # It does one job and ends, so `up` leaves it out and `run` starts it.
    profiles: [client]
    command: ["demo", "--server", "http://server:8000"]
    volumes: ["keys:/keys", "./tables:/tables"]
    depends_on:
      server: { condition: service_healthy }

volumes:
  data:
  keys:
