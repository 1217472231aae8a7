# Gremlin Server, with TinkerGraph or JanusGraph. Paths are from its working folder.
host: 0.0.0.0
port: 8182
gremlinPool: 8
# colike works within the 65536 that JanusGraph ships with, but loads faster with this.
maxContentLength: 10485760
resultIterationBatchSize: 1000
graphs: {graph: graph.properties}
scriptEngines:
  gremlin-groovy:
    plugins:
      org.apache.tinkerpop.gremlin.jsr223.ScriptFileGremlinPlugin: {files: [start.groovy]}
authentication:
  authenticator: org.apache.tinkerpop.gremlin.server.auth.SimpleAuthenticator
  config: {credentialsDb: users.properties}
