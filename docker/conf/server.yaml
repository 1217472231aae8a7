# Gremlin Server, with TinkerGraph or JanusGraph. Paths are from its working folder.
host: 0.0.0.0
port: 8182
gremlinPool: 8
# JanusGraph's own default, kept so that the tests meet it. Long `only` and `exclude` lists need more.
maxContentLength: 65536
resultIterationBatchSize: 1000
graphs: {graph: graph.properties}
scriptEngines:
  gremlin-groovy:
    plugins:
      org.apache.tinkerpop.gremlin.jsr223.ScriptFileGremlinPlugin: {files: [start.groovy]}
authentication:
  authenticator: org.apache.tinkerpop.gremlin.server.auth.SimpleAuthenticator
  config: {credentialsDb: users.properties}
