# The service on JanusGraph and one Cassandra node.
name: colike-janusgraph
services:
  colike:
    extends: {file: compose.yaml, service: colike}
    environment:
      COLIKE_GRAPH: ws://graph:8182/gremlin
      COLIKE_GRAPH_USER: colike
      COLIKE_GRAPH_PASSWORD: &password ${COLIKE_GRAPH_PASSWORD:?Set it to a long random text}
    depends_on: [graph]
  graph:
    image: janusgraph/janusgraph:1.1.0
    entrypoint: [java, -XX:MaxRAMPercentage=30, -cp, "/opt/janusgraph/lib/*", org.janusgraph.graphdb.server.JanusGraphServer]
    command: [server.yaml]
    working_dir: /srv
    environment:
      COLIKE_GRAPH_PASSWORD: *password
    volumes:
      - graph:/srv/data
      - ./conf/server.yaml:/srv/server.yaml:ro
      - ./conf/start.groovy:/srv/start.groovy:ro
      - ./conf/users.properties:/srv/users.properties:ro
      - ./conf/janusgraph.properties:/srv/graph.properties:ro
    healthcheck: {test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/8182"], start_period: 3m}
    restart: unless-stopped
    networks: [default, storage]
    depends_on:
      cassandra: {condition: service_healthy}
  cassandra:
    image: cassandra:5.0.9
    environment:
      JVM_EXTRA_OPTS: -Dcassandra.config=file:///srv/cassandra.yaml
      MAX_HEAP_SIZE: 2G
    volumes:
      - cassandra:/var/lib/cassandra
      - ./conf/cassandra.yaml:/srv/cassandra.yaml:ro
    healthcheck: {test: [CMD, bash, -c, "</dev/tcp/cassandra/9042"], start_period: 3m}
    restart: unless-stopped
    networks: [storage] # it has no login, so JanusGraph alone may reach it
networks:
  storage: {internal: true}
volumes:
  data:
  graph:
  cassandra:
