# The service on a plain Gremlin Server, which saves its graph only when it stops in good order.
name: colike-tinkergraph
services:
  colike:
    extends: {file: compose.yaml, service: colike}
    environment:
      COLIKE_GRAPH: ws://graph:8182/gremlin
      COLIKE_GRAPH_USER: colike
      COLIKE_GRAPH_PASSWORD: &password ${COLIKE_GRAPH_PASSWORD:?Set it to a long random text}
    depends_on: [graph]
  graph:
    image: tinkerpop/gremlin-server:3.8.1
    # One request at a time, since TinkerGraph is not safe for one client's write beside another's read.
    entrypoint: [bash, -c]
    command:
      - >-
        sed 's/^gremlinPool:.*/gremlinPool: 1/' server.yaml >/tmp/server.yaml &&
        exec java -XX:MaxRAMPercentage=60 -cp '/opt/gremlin-server/lib/*'
        org.apache.tinkerpop.gremlin.server.GremlinServer /tmp/server.yaml
    working_dir: /srv
    environment:
      COLIKE_GRAPH_PASSWORD: *password
    volumes:
      - graph:/srv/data
      - ./conf/server.yaml:/srv/server.yaml:ro
      - ./conf/start.groovy:/srv/start.groovy:ro
      - ./conf/users.properties:/srv/users.properties:ro
      - ./conf/tinkergraph.properties:/srv/graph.properties:ro
    healthcheck: {test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/8182"], start_period: 3m}
    restart: unless-stopped
    stop_grace_period: 10m
volumes:
  data:
  graph:
