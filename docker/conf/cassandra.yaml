cluster_name: colike
num_tokens: 4
partitioner: org.apache.cassandra.dht.Murmur3Partitioner
endpoint_snitch: SimpleSnitch
commitlog_sync: periodic
commitlog_sync_period: 10000ms
seed_provider: [{class_name: org.apache.cassandra.locator.SimpleSeedProvider, parameters: [{seeds: cassandra}]}]
listen_address: cassandra
rpc_address: cassandra
storage_port: 7000
native_transport_port: 9042
